/* The hardware and system that a run was made on. */
#include "bench/driver/driver.h"

#include <sched.h>
#include <sys/utsname.h>

/* The kernel lists the modes, with the current one in brackets. */
static void read_huge_page_mode(char mode[NAME_SIZE])
{
    snprintf(mode, NAME_SIZE, "unknown");
    FILE *file = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
    if (!file)
        return;
    char line[128];
    const char *bracket = fgets(line, sizeof line, file) ? strchr(line, '[') : NULL;
    if (bracket)
        snprintf(mode, NAME_SIZE, "%.*s", (int)strcspn(bracket + 1, "]"), bracket + 1);
    fclose(file);
}

void describe_machine(Machine *machine)
{
    struct utsname system = {0};
    uname(&system);
    snprintf(machine->kernel, sizeof machine->kernel, "%s %.*s", system.sysname,
             (int)strspn(system.release, "0123456789."), system.release);
    read_proc_field("/proc/cpuinfo", "model name", machine->cpu, sizeof machine->cpu);
    if (!machine->cpu[0])
        snprintf(machine->cpu, sizeof machine->cpu, "%s", system.machine);

    cpu_set_t allowed;
    machine->cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 0;
    machine->memory_mib = read_proc_mib("/proc/meminfo", "MemTotal");
    read_huge_page_mode(machine->huge_pages);

    time_t now = time(NULL);
    struct tm utc;
    strftime(machine->date, sizeof machine->date, "%Y-%m-%d", gmtime_r(&now, &utc));
}
