/* Patterns for secrets that are recognised by their format, whatever their values. */
#ifndef OUTLAST_BASE_PATTERNS_H
#define OUTLAST_BASE_PATTERNS_H

#include "base/mask.h"

/* What a URL has between :// and its last @, if that is a password or is long enough for a token.
 * The `git` of ssh://git@host is neither. A port, a path and an image's tag are not passwords. */
#define PATTERNS_URL_CREDENTIALS                                                                   \
    "(?<=://)(?:[^/\\s\"'<>:]{0,256}+:(?!\\d*+[/,])(?:[^/\\s\"<>]{1,512}|[^\\s\"<>,@]{1,512}+)|"   \
    "[\\w%.~-]{16,512}+)(?=@(?!sha256:))"

#define PATTERNS_SECRET_KEY "(?:api|access|private|secret)[_-]?key"

void patterns_add_all(Mask *mask);

#endif
