#include "cli/commands/heap/instance_options.h"

enum liveness chosen_liveness(const struct call *call) {
    return call_has_option(call, "--strong") ? LIVENESS_STRONG
           : call_has_option(call, "--live") ? LIVENESS_LIVE
                                             : LIVENESS_ANY;
}
