#include "runtime/verify_modules.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/offheap.h"
#include "base/os.h"
#include "base/vector.h"

enum {
    PIECE_BYTES = 4096, /* no page is smaller */
    PAGES_AT_ONCE = 512,
    MOST_PROGRAM_HEADERS = 64,
    SYMBOLS_AT_ONCE = 64
};

/* The bits of an entry in /proc/self/pagemap. */
#define PAGE_IS_PRESENT ((uint64_t)1 << 63)
#define PAGE_IS_SWAPPED ((uint64_t)1 << 62)
#define PAGE_IS_THE_FILES ((uint64_t)1 << 61)

struct reader {
    const struct wisp__globals_visitor *visitor;
    long memory;
    long pagemap;
    size_t page_bytes;
    Elf64_Phdr parts[MOST_PROGRAM_HEADERS];
    uint64_t pages[PAGES_AT_ONCE];
    uintptr_t words[PIECE_BYTES / sizeof(uintptr_t)];
};

/* Raw calls, because the C library's are cancellation points. */
static long open_file(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static void close_file(long fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
}

static size_t read_some(long fd, uint64_t offset, void *out, size_t bytes)
{
    long length = syscall(SYS_pread64, fd, out, bytes, offset);
    return length < 0 ? 0 : (size_t)length;
}

static bool read_all(long fd, uint64_t offset, void *out, size_t bytes)
{
    return read_some(fd, offset, out, bytes) == bytes;
}

static bool read_header(long fd, uint64_t offset, Elf64_Ehdr *header)
{
    return read_all(fd, offset, header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

/* Reads from `at` to the end of its piece at most, and gives the address to go on from. */
static uintptr_t visit_piece(struct reader *reader, const struct wisp__segment *segment,
                             uintptr_t at)
{
    const struct wisp__globals_visitor *visitor = reader->visitor;
    struct wisp__range values = visitor->values;
    size_t bytes = wisp__min(PIECE_BYTES - at % PIECE_BYTES, segment->range.end - at);
    size_t count = read_some(reader->memory, at, reader->words, bytes) / sizeof at;
    uintptr_t next = at;
    for (size_t i = 0; i < count; i++)
        if (reader->words[i] - values.start < values.end - values.start &&
            at + i * sizeof at >= next)
            next = visitor->found(segment, at + i * sizeof at, reader->words[i], visitor->arg);
    return wisp__max(next, at + bytes);
}

/* Passes over the pages that were never written, which are most of a large static buffer. */
static void visit_segment(struct reader *reader, const struct wisp__segment *segment)
{
    size_t last_page = (segment->range.end - 1) / reader->page_bytes;
    size_t first_known = 0;
    size_t known = 0;
    for (uintptr_t at = segment->range.start;
         (at = (at + sizeof at - 1) & ~(sizeof at - 1)) < segment->range.end;) {
        size_t page = at / reader->page_bytes;
        if (page >= first_known + known) {
            first_known = page;
            known = wisp__min(PAGES_AT_ONCE, last_page - page + 1);
            if (!read_all(reader->pagemap, page * sizeof *reader->pages, reader->pages,
                          known * sizeof *reader->pages))
                for (size_t i = 0; i < known; i++)
                    reader->pages[i] = PAGE_IS_PRESENT;
        }
        uint64_t bits = reader->pages[page - first_known];
        bool was_written =
            (bits & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED)) && !(bits & PAGE_IS_THE_FILES);
        at = was_written ? visit_piece(reader, segment, at) : (page + 1) * reader->page_bytes;
    }
}

/* `start` is where the start of the file is mapped. */
static void visit_module(struct reader *reader, const char *path, uintptr_t start)
{
    Elf64_Ehdr header;
    /* Valgrind's own image is in the process too, and remembers addresses that it has seen. */
    if (strstr(path, "/memcheck-") || !read_header(reader->memory, start, &header))
        return;
    size_t count =
        read_some(reader->memory, start + header.e_phoff, reader->parts,
                  wisp__min(header.e_phnum, MOST_PROGRAM_HEADERS) * sizeof *reader->parts) /
        sizeof *reader->parts;
    struct wisp__segment segment = {.path = path};
    bool has_bias = false;
    for (const Elf64_Phdr *part = reader->parts; part < reader->parts + count; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (!has_bias)
            segment.bias = start - (part->p_vaddr - part->p_offset);
        has_bias = true;
        segment.range.start = segment.bias + part->p_vaddr;
        segment.range.end = segment.range.start + part->p_memsz;
        if (part->p_flags & PF_W)
            visit_segment(reader, &segment);
    }
}

/* A line is "start-end r-xp offset device inode path". A module is a run of lines of one file,
 * which begins at offset zero and has code. */
static void visit_modules(struct reader *reader, char *maps)
{
    const char *file = "";
    uintptr_t start = 0; /* of the run, until it has been visited */
    char *rest;
    for (char *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *path = strchr(line, '/');
        if (!path)
            continue;
        const char *rights = strchr(line, ' ') + 1;
        if (strtoull(rights + sizeof "r-xp", NULL, 16) == 0 &&
            (start == 0 || rights[2] != 'x' || strcmp(path, file) != 0)) {
            file = path;
            start = strtoull(line, NULL, 16);
        }
        if (start != 0 && rights[2] == 'x' && strcmp(path, file) == 0) {
            visit_module(reader, path, start);
            start = 0;
        }
    }
}

static int read_maps(struct wisp__vector *text)
{
    long fd = open_file("/proc/thread-self/maps");
    if (fd < 0)
        return errno;
    long length;
    do {
        errno = ENOMEM;
        length = wisp__vector_reserve(text, 1, PIECE_BYTES + 1)
                     ? syscall(SYS_read, fd, (char *)text->items + text->count, PIECE_BYTES)
                     : -1;
        text->count += length < 0 ? 0 : (size_t)length;
    } while (length > 0);
    int error = length < 0 ? errno : 0;
    close_file(fd);
    if (!error)
        ((char *)text->items)[text->count] = '\0';
    return error;
}

int wisp__globals_visit(const struct wisp__globals_visitor *visitor)
{
    struct wisp__vector maps = {0};
    struct reader *reader = wisp__calloc(1, sizeof *reader);
    int error = reader ? read_maps(&maps) : ENOMEM;
    if (!error) {
        reader->visitor = visitor;
        reader->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
        /* Not /proc/self, which has no memory once the first thread has exited. */
        reader->memory = open_file("/proc/thread-self/mem");
        error = reader->memory < 0 ? errno : 0;
        reader->pagemap = open_file("/proc/thread-self/pagemap");
        if (!error)
            visit_modules(reader, maps.items);
        close_file(reader->memory);
        close_file(reader->pagemap);
    }
    wisp__free(maps.items);
    wisp__free(reader);
    return error;
}

static bool find_in_table(long fd, const Elf64_Shdr *table, uint64_t address, Elf64_Sym *found)
{
    Elf64_Sym symbols[SYMBOLS_AT_ONCE];
    for (size_t done = 0; done < table->sh_size; done += sizeof symbols) {
        size_t bytes = wisp__min(table->sh_size - done, sizeof symbols);
        if (!read_all(fd, table->sh_offset + done, symbols, bytes))
            return false;
        for (size_t i = 0; i < bytes / sizeof *symbols; i++) {
            *found = symbols[i];
            if (ELF64_ST_TYPE(found->st_info) == STT_OBJECT && found->st_shndx != SHN_UNDEF &&
                address - found->st_value < found->st_size)
                return true;
        }
    }
    return false;
}

static bool read_section(long fd, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *section)
{
    return read_all(fd, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool find_in_file(long fd, uintptr_t bias, uintptr_t address, struct wisp__symbol *symbol)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    Elf64_Sym found;
    if (!read_header(fd, 0, &header))
        return false;
    for (size_t i = 0; i < header.e_shnum && read_section(fd, &header, i, &section); i++) {
        if ((section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) &&
            find_in_table(fd, &section, address - bias, &found) &&
            read_section(fd, &header, section.sh_link, &section)) {
            *symbol = (struct wisp__symbol){
                .range = {bias + found.st_value, bias + found.st_value + found.st_size}};
            return read_some(fd, section.sh_offset + found.st_name, symbol->name,
                             sizeof symbol->name - 1) != 0;
        }
    }
    return false;
}

/* The path of a file that has been replaced since ends in " (deleted)", and so does not open. */
bool wisp__symbol_at(const struct wisp__segment *segment, uintptr_t address,
                     struct wisp__symbol *symbol)
{
    long fd = open_file(segment->path);
    bool found = find_in_file(fd, segment->bias, address, symbol);
    close_file(fd);
    return found;
}
