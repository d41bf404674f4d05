/* The secrets that this process knows of, and the one mask that hides them in all that it prints or
 * writes. docs/secrets.md has the rules.
 *
 * It begins with the well-known patterns and with the process's own variables, and learns more as
 * settings are read. It forgets nothing. Any thread can hide secrets while none is learning. */
#ifndef OUTLAST_BASE_SECRETS_H
#define OUTLAST_BASE_SECRETS_H

#include "base/buffer.h"
#include "base/mask.h"

/* What records have in place of the secret part of a variable's value. */
#define SECRETS_HIDDEN "<secret>"

const Mask *secrets_mask(void);

/* In place. `text` can be NULL. */
void secrets_hide(char *text, size_t length);
void secrets_hide_text(char *text);

/* Works on a file of any size. In a binary file, such as a core dump, only values are hidden. */
bool secrets_hide_file(const char *path, Error *error);

/* Whether a variable or an option is secret by its name. */
bool secrets_is_named(const char *name, const char *value);

/* Adds a variable's value to `out`, with SECRETS_HIDDEN for all of it if its name is secret, and
 * otherwise for the credentials in it. */
void secrets_redact(const char *name, const char *value, Buffer *out);

/* Learns the value of a variable or an option if its name is secret, and any credentials in it. */
void secrets_learn_variable(const char *name, const char *value);

/* Learns a value that is known to be a secret, however short. */
void secrets_learn_password(const char *value);

/* Learns from a file's text, such as `password = "X"`. Unless the text is code, X needs no
 * quotes. */
void secrets_learn_assignments(const char *text, bool is_code);

/* Learns from the array `arguments`, as if --hub-token X were the variable hub_token. */
void secrets_learn_arguments(const char *const *arguments);

#endif
