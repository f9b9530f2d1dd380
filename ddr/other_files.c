#include "ddr/other_files.h"

#include <string.h>

enum {
    SEARCHED_BYTES = 16 << 10,
};

#define TAKE_A_DUMP "take a core with gcore PID, or a heap dump with jcmd PID GC.heap_dump FILE"
#define NOT_LINUX                                                                                  \
    "cores are read only from Linux; a heap dump, from jcmd PID GC.heap_dump FILE, is read from "  \
    "any system"
#define UNPACK_IT "unpack it first; tar and zip archives are read as they are"

struct other_file {
    const char *sign;
    const char *what;
    const char *way_out;
};

/* By the bytes that they begin with. */
static const struct other_file binaries[] = {
    {"\177ELF", "an ELF program or library, not a core",
     "name the core alone, which says what files it needs"},
    {"FLR", "a Java Flight Recorder file", "jfr print and JDK Mission Control read it"},
    {"MDMP", "a minidump, from Windows or Breakpad", NOT_LINUX},
    {"\xcf\xfa\xed\xfe", "a Mach-O core or program, from macOS", NOT_LINUX},
    {"MZ", "a Windows program or library", NOT_LINUX},
    {"\xca\xfe\xba\xbe", "a Java class file", "javap reads it"},
    {"KDUMP   ", "a dump of the Linux kernel", "crash and drgn read it"},
    {"PERFILE2", "a recording by perf", "perf report reads it"},
    {"UTTH", "an OpenJ9 snap trace", "name the javacore, heap dump or core that came with it"},
    {"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", UNPACK_IT},
    {"Rar!\x1a\x07", "a RAR archive", UNPACK_IT},
    {"\x1f\x9d", "a file packed by compress", "pipe it in with zcat FILE | inquest -"},
    {"\x89LZO", "a file packed by lzop", "pipe it in with lzop -dc FILE | inquest -"},
};

#define HS_ERR "a JVM's fatal error log (hs_err), which is text"
#define FIND_THE_CORE                                                                              \
    "name the core that came with it; the log's line on the core dump says where that went, or "   \
    "why there is none"

/* By words near their start. */
static const struct other_file texts[] = {
    {"ProblemType:", "an apport crash report",
     "apport-unpack FILE FOLDER takes its core out, as FOLDER/CoreDump"},
    {"error has been detected by", HS_ERR, FIND_THE_CORE},
    {"insufficient memory for the Java Runtime", HS_ERR, FIND_THE_CORE},
    {"Full thread dump", "a thread dump, which is text", TAKE_A_DUMP},
    {"\"threadDump\"", "a thread dump in JSON", TAKE_A_DUMP},
    {"#instances", "a class histogram, which is text", TAKE_A_DUMP},
    {"][gc", "a GC log", TAKE_A_DUMP},
    {"// Version: ", "an OpenJ9 heap dump in the classic text form",
     "-Xdump:heap:opts=PHD writes the portable form"},
    {"git-lfs.github.com/spec", "a Git LFS pointer", "git lfs pull fetches the file itself"},
};

static const struct other_file *find_binary(const struct dump_file *file) {
    for (size_t index = 0; index < COUNT_OF(binaries); index++) {
        const size_t length = strlen(binaries[index].sign);
        if (file->size >= length && memcmp(file->bytes, binaries[index].sign, length) == 0) {
            return &binaries[index];
        }
    }
    return NULL;
}

static const struct other_file *find_text(const struct dump_file *file) {
    /* Without its zero bytes, ASCII that PowerShell saved as UTF-16 is ASCII again. */
    char start[SEARCHED_BYTES + 1];
    size_t length = 0;
    for (size_t index = 0; index < smaller(file->size, SEARCHED_BYTES); index++) {
        start[length] = (char)file->bytes[index];
        length += file->bytes[index] != 0;
    }
    start[length] = '\0';
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        if (strcasestr(start, texts[index].sign) != NULL) {
            return &texts[index];
        }
    }
    return NULL;
}

struct error *explain_other_file(const struct dump_file *file) {
    const char *name = file->member != NULL ? file->member : file->path;
    const struct other_file *other = find_binary(file);
    other = other != NULL ? other : find_text(file);
    if (other != NULL) {
        return error_create(ERROR_FORMAT, "%s is not a dump that inquest reads, but %s: %s", name,
                            other->what, other->way_out);
    }
    return error_create(ERROR_FORMAT,
                        "%s is not a dump that inquest reads: an ELF core, an HPROF heap dump, an "
                        "OpenJ9 portable heap dump or javacore, or the folder of an Arm CoreSight "
                        "snapshot",
                        name);
}
