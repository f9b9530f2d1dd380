/* !layout. */
#include <strings.h>

#include "cli/query/command.h"
#include "ddr/model/structures.h"

static const struct column columns[] = {
    {"file", "the file that was written", NULL, 0},
    {"types", "how many structures it describes", NULL, 0},
    {"fields", "how many fields", NULL, 0},
};

static const struct schema schema = SCHEMA("layout", columns, NULL);

static struct error *run(struct call *call) {
    if (strcasecmp(call->arguments[0], "save") != 0) {
        return error_create(ERROR_USAGE, "write it as !layout save FILE");
    }
    TRY(target_vm(call->target, &call->vm));
    const struct structure_operations *structures = vm_structures(call->vm);
    if (structures == NULL || structures->save_layout == NULL) {
        return vm_lacks(call->vm, "VM structures");
    }
    struct layout_size size = {0};
    TRY(structures->save_layout(call->vm, call->arguments[1], &size));
    const struct value values[] = {
        text_value(call->arguments[1]),
        count_value(size.types),
        count_value(size.fields),
    };
    return call_emit(call, &schema, values);
}

COMMAND(layout, .name = "layout", .group = GROUP_FILES, .arguments = "save FILE",
        .fewest_arguments = 2, .most_arguments = 2,
        .summary = "Save the VM's structure tables, for cut-off cores of the same build",
        .details = "Give the file to --layout. It holds nothing of the program that was running.",
        .example = "!layout save jdk.layout", .needs = NEEDS_PROCESS, .yields = YIELDS(&schema),
        .run = run);
