#include "core/base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/allocate.h"
#include "core/base/limits.h"
#include "core/base/progress.h"

static uint32_t chosen_count;

void workers_set_count(uint32_t count) {
    chosen_count = (uint32_t)smaller(count, LIMIT_WORKERS);
}

uint32_t workers_count(void) {
    if (chosen_count == 0) {
        cpu_set_t allowed;
        const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
        workers_set_count(known ? (uint32_t)CPU_COUNT(&allowed) : 1);
    }
    return chosen_count;
}

struct worker {
    void (*work)(void *context, uint32_t worker);
    void *context;
    uint32_t number;
    pthread_t thread;
    bool started;
};

static void *run_worker(void *argument) {
    const struct worker *worker = argument;
    worker->work(worker->context, worker->number);
    return NULL;
}

void workers_run(void (*work)(void *context, uint32_t worker), void *context) {
    const uint32_t count = workers_count();
    struct worker *workers = allocate(count, sizeof(*workers));
    for (uint32_t number = 1; number < count; number++) {
        struct worker *worker = &workers[number];
        *worker = (struct worker){.work = work, .context = context, .number = number};
        worker->started = pthread_create(&worker->thread, NULL, run_worker, worker) == 0;
    }
    work(context, 0);
    for (uint32_t number = 1; number < count; number++) {
        if (workers[number].started) {
            pthread_join(workers[number].thread, NULL);
        } else {
            work(context, number);
        }
    }
    free(workers);
}

struct range_job {
    uint64_t count;
    uint64_t grain;
    range_work *work;
    void *context;
    atomic_uint_least64_t next;
    _Atomic(struct error *) first_error;
};

static void take_ranges(void *context, uint32_t worker) {
    struct range_job *job = context;
    while (atomic_load(&job->first_error) == NULL) {
        const uint64_t begin = atomic_fetch_add(&job->next, job->grain);
        if (begin >= job->count) {
            return;
        }
        struct error *error = progress_check();
        if (error == NULL) {
            error = job->work(job->context, worker, begin, smaller(begin + job->grain, job->count));
        }
        struct error *none = NULL;
        if (error != NULL && !atomic_compare_exchange_strong(&job->first_error, &none, error)) {
            error_free(error);
        }
    }
}

struct error *workers_for(uint64_t count, uint64_t grain, range_work *work, void *context) {
    struct range_job job = {.count = count, .grain = grain, .work = work, .context = context};
    if (count <= grain) {
        take_ranges(&job, 0);
    } else {
        workers_run(take_ranges, &job);
    }
    return job.first_error;
}
