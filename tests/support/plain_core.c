#include "tests/support/plain_core.h"

void compile_plain(const char *program, const char *flags) {
    const struct outcome compiled =
        run_shell("g++ -O1 -g -pthread %s -o '%s' fixtures/plain/plain.cc", flags, program);
    assert_status(compiled, 0);
}

struct plain_core make_plain_core(const char *flags, const char *argument) {
    const struct plain_core plain = {scratch_path("plain program"), scratch_path("plain.core")};
    compile_plain(plain.program, flags);
    const struct outcome dumped =
        run_shell("ulimit -s 256 && gdb -nx -batch -iex 'set auto-solib-add off' "
                  "-iex 'set debuginfod enabled off' -ex 'run %s' -ex 'gcore %s' -ex kill '%s'",
                  argument, plain.core, plain.program);
    assert_contains(dumped.output, "Saved corefile");
    return plain;
}
