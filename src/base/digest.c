#include "base/digest.h"

#include <nettle/base16.h>

void digest_begin(Digest *digest)
{
    sha256_init(&digest->state);
}

void digest_add(Digest *digest, const void *bytes, size_t length)
{
    if (length > 0)
        sha256_update(&digest->state, length, bytes);
}

void digest_end(Digest *digest)
{
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_digest(&digest->state, sizeof sum, sum);
    base16_encode_update(digest->text, sizeof sum, sum);
    digest->text[DIGEST_LENGTH] = '\0';
}

Digest digest_of(const void *bytes, size_t length)
{
    Digest digest;
    digest_begin(&digest);
    digest_add(&digest, bytes, length);
    digest_end(&digest);
    return digest;
}
