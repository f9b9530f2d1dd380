/* The program's own command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/render/page.h"
#include "ddr/target.h"

struct dump_name {
    const char *path;
    const char *companion; /* another dump of the same process, or null */
};

struct command_source {
    const char *text; /* a line, or the path of a script */
    bool is_script;
};

struct options {
    VECTOR(struct dump_name) dumps;
    /* In the order given. Empty only for the prompt, --triage, --help and --version. */
    VECTOR(struct command_source) sources;
    struct target_options target;
    const char *output_path; /* or null */
    uint64_t jobs;           /* 0: one for each processor */
    uint64_t most_memory;    /* 0: no bound */
    bool json;
    bool triage;
    bool fail_fast;
    bool timings;
    bool overwrite;
    bool append;
    bool no_cache;
    bool help;
    bool version;
    struct arena arena;
};

/* Fills the zeroed `options`, which the caller frees whatever the outcome. */
MUST_USE struct error *options_parse(int count, char **words, struct options *options);
void options_free(struct options *options);

void options_print_help(struct page *page);

/* Our folder under the one that an XDG variable names, or else under `fallback` in the user's home.
 * Null if there is no home. It may not exist yet. */
const char *user_folder(struct arena *arena, const char *variable, const char *fallback);

/* A number of bytes with an optional binary unit: "4096", "512M", "1.5GiB". */
bool parse_size(const char *word, uint64_t *bytes);

#endif
