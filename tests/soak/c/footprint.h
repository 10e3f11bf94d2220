/* What the process holds. A figure that this system cannot give is zero. */

#ifndef FOOTPRINT_H
#define FOOTPRINT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct footprint_t {
    size_t heap, threads, descriptors;
} footprint_t;

footprint_t footprint_now(void);

/* Whether `now` holds more than `start` did, beyond what the allocator keeps for good. */
bool exceeds(footprint_t now, footprint_t start);

#endif /* FOOTPRINT_H */
