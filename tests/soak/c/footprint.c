#include "footprint.h"

#include <dirent.h>
#include <malloc.h>

/* The allocator's arenas and the C library's records of ended threads stay in use for good. */
enum { KEPT_BYTES = 128 << 10 };

static size_t heap(void) {
#if defined __GLIBC__ && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
#else
    return 0;
#endif
}

static size_t count_entries(const char *path) {
    DIR *directory = opendir(path);
    if (!directory) return 0;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(directory));) count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

footprint_t footprint_now(void) {
    return (footprint_t){heap(), count_entries("/proc/self/task"), count_entries("/proc/self/fd")};
}

bool exceeds(footprint_t now, footprint_t start) {
    return now.heap > start.heap + KEPT_BYTES || now.threads > start.threads ||
           now.descriptors > start.descriptors;
}
