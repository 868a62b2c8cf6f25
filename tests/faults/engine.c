/* Finds the switches, and holds plans and loads back. */
#include "engine/plan/build.h"
#include "tests/faults/wrap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static Faults none; /* for the constructors that run before this one */
Faults *faults = &none;

__attribute__((constructor)) static void map_switches(void)
{
    const char *path = getenv("FAULTS_FILE");
    int fd = path ? open(path, O_RDWR) : -1;
    faults = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (faults == MAP_FAILED)
        abort();
    close(fd);
}

bool faults_due(atomic_int *countdown)
{
    bool due = *countdown > 0 && --*countdown == 0;
    faults->injected += due;
    return due;
}

WRAP(Engine *, engine_start, const EngineConfig *config, Error *error)
{
    EngineConfig changed = *config;
    changed.discrete = faults->discrete;
    return real_engine_start(&changed, error);
}

WRAP(void, plan_build, Plan *plan, Scope *scope, const Request *request, const EngineConfig *config,
     const Target *target)
{
    faults->plans_waiting++;
    while (faults->plans_wait)
        usleep(1000);
    faults->plans_waiting--;
    real_plan_build(plan, scope, request, config, target);
}

WRAP(Model *, model_load, Engine *engine, const char *folder, Error *error)
{
    Model *model = real_model_load(engine, folder, error);
    if (faults->loads_to_hold > 0) {
        faults->loads_to_hold--;
        faults->loads_waiting++;
        while (!faults->loads_go_on)
            usleep(1000);
        faults->loads_waiting--;
    }
    return model;
}
