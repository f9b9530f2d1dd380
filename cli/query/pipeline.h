/* Running a parsed line. The last stage runs, and pulls from the one before it with
 * call_each_record, so a record passes through the whole pipe before the next one is made. */
#ifndef CLI_QUERY_PIPELINE_H
#define CLI_QUERY_PIPELINE_H

#include "cli/query/line.h"

struct pipeline {
    struct line *line;
    struct target *target; /* null where only help is asked for */
    struct notes *notes;
    enum call_audience audience; /* of the last stage */
    bool quit;                   /* set by a command */
};

/* Hands the last stage's records to `visit`, whose ERROR_ENOUGH stops the line and is not
 * returned. Records and their schemas may live in the line's arena. */
MUST_USE struct error *pipeline_run(struct pipeline *pipeline, record_visitor *visit,
                                    void *context);

/* Parses and runs a line that has neither a redirection nor a shell command. */
MUST_USE struct error *pipeline_run_text(struct target *target, const char *text,
                                         struct notes *notes, record_visitor *visit, void *context);

struct stage {
    struct pipeline *pipeline;
    size_t place;
    const struct stage_words *words;
    record_visitor *consume;
    void *consumer;
    uint64_t wanted; /* how many more records the consumer takes */
};

#endif
