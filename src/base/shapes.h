/* The secrets that are known by how they look, whatever their values. */
#ifndef OUTLAST_BASE_SHAPES_H
#define OUTLAST_BASE_SHAPES_H

#include "base/mask.h"

/* What a URL has between :// and its last @, if that is a password or is long enough for a token.
 * The `git` of ssh://git@host is neither. A port and a path are no password. */
#define SHAPES_URL_CREDENTIALS                                                                     \
    "(?<=://)(?:[^/\\s\"'<>:]{0,256}+:(?!\\d*+/)(?:[^/\\s\"<>]{1,512}|[^\\s\"<>,@]{1,512}+)|"      \
    "[\\w%.~-]{16,512}+)(?=@)"

/* What follows the name in NAME = "value", and in 'NAME': 'value'. The value has at least so many
 * bytes, and is neither a template nor the name of a variable. */
#define SHAPES_QUOTED(least)                                                                       \
    "[\"']?\\]? *(?::=|[=:]) *b?(?![\"'](?:[<\\[{$%]|[A-Z_]+_(?:TOKEN|KEY|SECRET|PASSWORD)[\"']))" \
    "(?:\"\\K[^\\x00-\\x20\\\\\"]{" #least ",512}+(?=\")|'\\K[^\\x00-\\x20\\\\']{" #least          \
    ",512}+(?='))"

#define SHAPES_SECRET_KEY "(?:api|access|private|secret)[_-]?key"

void shapes_add_all(Mask *mask);

#endif
