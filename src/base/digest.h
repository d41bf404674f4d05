/* SHA-256, as lower-case hexadecimal. */
#ifndef OUTLAST_BASE_DIGEST_H
#define OUTLAST_BASE_DIGEST_H

#include <nettle/sha2.h>

enum { DIGEST_LENGTH = 2 * SHA256_DIGEST_SIZE };

typedef struct Digest {
    struct sha256_ctx state;
    char text[DIGEST_LENGTH + 1]; /* set by digest_end */
} Digest;

void digest_begin(Digest *digest);
void digest_add(Digest *digest, const void *bytes, size_t length);
void digest_end(Digest *digest);

/* All three at once. */
Digest digest_of(const void *bytes, size_t length);

#endif
