/* The ways in which a test may print a value: as it is, as Python, JSON, XML or a shell quotes it,
 * in a URL, in base64, a line at a time, or as pytest shortens it in an assertion. */
#ifndef OUTLAST_BASE_ENCODINGS_H
#define OUTLAST_BASE_ENCODINGS_H

#include "base/mask.h"

/* Adds all those forms of the value to the mask. */
void encodings_add_all(Mask *mask, const char *value, MaskPlace place);

#endif
