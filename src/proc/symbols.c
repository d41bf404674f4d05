#include "proc/symbols.h"

#include "base/file.h"
#include "base/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_TABLE = 64 << 20, PAGE_MASK = 4095 };

static bool read_at(int file, void *to, size_t size, uint64_t offset)
{
    return offset < INT64_MAX && pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

/* Fills an empty buffer, which then ends with a NUL. */
static bool read_section(int file, const Elf64_Shdr *section, Buffer *out)
{
    size_t size = section->sh_size;
    if (size > LARGEST_TABLE || !read_at(file, buffer_reserve(out, size), size, section->sh_offset))
        return false;
    buffer_cut(out, size);
    return true;
}

static bool read_tables(int file, const Elf64_Ehdr *header, Buffer *symbols, Buffer *names)
{
    Elf64_Shdr section, linked;
    for (size_t i = 0; i < header->e_shnum; i++)
        if (read_at(file, &section, sizeof section, header->e_shoff + i * sizeof section) &&
            section.sh_type == SHT_DYNSYM)
            return read_at(file, &linked, sizeof linked,
                           header->e_shoff + section.sh_link * sizeof linked) &&
                   read_section(file, &section, symbols) && read_section(file, &linked, names);
    return false;
}

/* The address at which the file asks for its start to be loaded. */
static uint64_t first_address(int file, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (read_at(file, &segment, sizeof segment, header->e_phoff + i * sizeof segment) &&
            segment.p_type == PT_LOAD)
            return segment.p_vaddr & ~(uint64_t)PAGE_MASK;
    return 0;
}

static void find_in_file(const char *path, uint64_t start, const char *const *wanted, size_t count,
                         uint64_t *addresses)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    Elf64_Ehdr header;
    Buffer symbols = {0}, names = {0};
    bool ok = file >= 0 && read_at(file, &header, sizeof header, 0) &&
              memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
              header.e_ident[EI_CLASS] == ELFCLASS64 &&
              read_tables(file, &header, &symbols, &names);
    uint64_t bias = ok ? start - first_address(file, &header) : 0;
    memset(addresses, 0, count * sizeof *addresses);
    for (size_t at = 0; ok && at + sizeof(Elf64_Sym) <= symbols.length; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.data + at, sizeof symbol);
        for (size_t i = 0;
             symbol.st_shndx != SHN_UNDEF && symbol.st_name < names.length && i < count; i++)
            if (strcmp(names.data + symbol.st_name, wanted[i]) == 0)
                addresses[i] = bias + symbol.st_value;
    }
    buffer_free(&symbols);
    buffer_free(&names);
    file_close(&file);
}

bool symbols_find(pid_t pid, const char *word, const char *const *names, size_t count,
                  uint64_t *addresses)
{
    Buffer path = {0};
    buffer_format(&path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path.data, "re");
    char *line = NULL;
    size_t room = 0;
    addresses[0] = 0;
    /* A line is "START-END RIGHTS OFFSET DEVICE INODE PATH". The program is the first file. */
    for (bool is_first = true; maps && !addresses[0] && getline(&line, &room, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *file = strchr(line, '/');
        if (!file || !strstr(line, " 00000000 ") || !(is_first || strstr(file, word)))
            continue;
        is_first = false;
        buffer_clear(&path);
        buffer_format(&path, "/proc/%d/root%s", pid, file);
        find_in_file(path.data, strtoull(line, NULL, 16), names, count, addresses);
    }
    if (maps)
        fclose(maps);
    free(line);
    buffer_free(&path);
    return addresses[0] != 0;
}
