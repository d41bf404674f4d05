/* A cause's key: the words of its line, without those that vary between two failures of one fault.
 * The cause's ID is a hash of the key, so a change here changes IDs that users have saved. */
#ifndef OUTLAST_CAUSE_KEY_H
#define OUTLAST_CAUSE_KEY_H

#include "cause/view.h"

/* Adds the first words of `text`. Punctuation, paths, tensors, sizes, addresses and counters are
 * left out. Data types and error codes are kept. Returns how many words it added. */
size_t key_add_words(Buffer *key, View text);

/* The same for an error's message, of which only the part that names the error is taken. */
size_t key_add_message(Buffer *key, View message);

/* Adds a kernel's name whole, apart from the counter that Inductor puts at its end. */
void key_add_kernel(Buffer *key, View kernel);

#endif
