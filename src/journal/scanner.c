#include "journal/scanner.h"

#include "base/memory.h"

#include <endian.h>
#include <math.h>
#include <string.h>

/* Each function takes where a token begins, and returns what follows it or NULL to decline. */

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum { MAX_DIGITS = 18 }; /* this many always fit in a long */

static char *skip_space(char *at)
{
    while (*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

/* The first quote, backslash, control or non-ASCII byte, found eight bytes at a time. A subtraction
 * sets the top bit of each byte that it wraps; its borrow can only flag later bytes. */
static inline char *find_special(char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t quotes = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
        uint64_t backslashes = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
        uint64_t found = (word | quotes | backslashes | (word - EACH_BYTE(' '))) & EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
}

/* The rest of a string, from its first special byte. */
static char *unescape(char *at)
{
    static const char meanings[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };
    char *out = at;
    while (*at == '\\' && meanings[(unsigned char)at[1]]) {
        *out++ = meanings[(unsigned char)at[1]];
        char *plain = at + 2;
        at = find_special(plain);
        out = (char *)memmove(out, plain, (size_t)(at - plain)) + (at - plain);
    }
    if (*at != '"')
        return NULL;
    *out = '\0';
    return at + 1;
}

/* Leaves the value as a C string after the opening quote. */
static inline char *scan_string(char *at)
{
    if (*at != '"')
        return NULL;
    at = find_special(at + 1);
    if (*at != '"')
        return unescape(at);
    *at = '\0';
    return at + 1;
}

typedef struct Number {
    uint64_t digits;
    int count, decimals; /* numbers of digits */
} Number;

static char *scan_digits(char *at, Number *number)
{
    char *first = at;
    uint64_t digits = number->digits;
    for (uint64_t digit; (digit = (unsigned char)*at - (uint64_t)'0') <= 9; at++)
        digits = digits * 10 + digit;
    number->digits = digits;
    number->count += (int)(at - first);
    return at > first && number->count <= MAX_DIGITS + 2 ? at : NULL;
}

/* A number with a sign or an exponent is declined, here or by the caller that sees the rest of
 * it. */
static inline char *scan_number(char *at, Number *number)
{
    *number = (Number){0};
    at = *at == '0' ? at + 1 : scan_digits(at, number);
    if (at && *at == '.') {
        int whole = number->count;
        at = scan_digits(at + 1, number);
        number->decimals = number->count - whole;
    }
    return number->count <= MAX_DIGITS ? at : NULL;
}

/* The nearest double, as from strtod: a tie between two sources must stay a tie. */
static double to_double(Number number)
{
    uint64_t divisor = 1;
    for (int i = 0; i < number.decimals; i++)
        divisor *= 10;
    if (number.digits <= UINT64_C(1) << 53) /* both are exact, so only the quotient is rounded */
        return (double)(int64_t)number.digits / (double)(int64_t)divisor;
    /* About 60 bits of the quotient. The last bit is set if any later bit is. */
    int shift = __builtin_clzll(number.digits) - __builtin_clzll(divisor) + 62;
    unsigned __int128 dividend = (unsigned __int128)number.digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (unsigned __int128)quotient * divisor != dividend;
    return ldexp((double)(int64_t)quotient, -shift);
}

static char *scan_flag(char *at, bool *flag)
{
    *flag = memcmp(at, "true", 4) == 0;
    return *flag ? at + 4 : memcmp(at, "false", 5) == 0 ? at + 5 : NULL;
}

static char *scan_list(char *at, const char ***list)
{
    if (*at != '[')
        return NULL;
    at = skip_space(at + 1);
    if (*at == ']')
        return at + 1;
    for (;; at = skip_space(at + 1)) {
        const char *text = at + 1;
        if (!(at = scan_string(at)))
            return NULL;
        if (list)
            arrput(*list, text);
        at = skip_space(at);
        if (*at != ',')
            return *at == ']' ? at + 1 : NULL;
    }
}

static char *skip_value(char *at)
{
    Number number;
    bool flag;
    if (*at == '"')
        return scan_string(at);
    if (*at == '[')
        return scan_list(at, NULL);
    return *at > '9' ? scan_flag(at, &flag) : scan_number(at, &number);
}

static char *scan_member(char *at, FieldType type, void *member)
{
    const char *text = at + 1;
    Number number;
    switch (type) {
    case FIELD_TEXT:
        *(const char **)member = text;
        return scan_string(at);
    case FIELD_STATE:
        if ((at = scan_string(at)))
            *(State *)member = record_state_named(text);
        return at;
    case FIELD_TIME:
    case FIELD_SECONDS:
        if ((at = scan_number(at, &number)))
            *(double *)member = to_double(number);
        return at;
    case FIELD_COUNT:
        at = scan_number(at, &number);
        *(long *)member = (long)number.digits;
        return number.decimals == 0 ? at : NULL;
    case FIELD_OPTIONAL:
        at = scan_number(at, &number);
        *(Optional *)member = (Optional){true, (long)number.digits};
        return number.decimals == 0 ? at : NULL;
    case FIELD_FLAG:
        return scan_flag(at, member);
    case FIELD_LIST:
        return scan_list(at, member);
    }
    return NULL;
}

/* Whether the field's key, with its quotes and colon, is at `at`. Never for a long one. */
static bool is_key_of(const Field *field, const char *at)
{
    uint64_t found[2];
    uint64_t wanted[2];
    memcpy(found, at, sizeof found);
    memcpy(wanted, field->key, sizeof wanted);
    size_t bits = 8 * (field->name_length + 3);
    if (bits <= 64)
        return le64toh(found[0] ^ wanted[0]) << (64 - bits) == 0;
    return bits <= 128 && found[0] == wanted[0] &&
           le64toh(found[1] ^ wanted[1]) << (128 - bits) == 0;
}

static char *scan_key(char *at, uint8_t *guess, const Field **field)
{
    *field = &record_fields[*guess];
    if (is_key_of(*field, at))
        return at + (*field)->name_length + 3;
    if (*at != '"')
        return NULL;
    char *name = at + 1;
    at = find_special(name);
    if (*at != '"')
        return NULL;
    *field = record_field(name, (size_t)(at - name));
    *guess = *field ? (uint8_t)(*field - record_fields) : 0;
    at = skip_space(at + 1);
    return *at == ':' ? at + 1 : NULL;
}

static char *scan_pair(char *at, uint8_t *guess, Record *record)
{
    const Field *field;
    if (!(at = scan_key(at, guess, &field)))
        return NULL;
    at = skip_space(at);
    if (*at == 'n')
        return memcmp(at, "null", 4) == 0 ? at + 4 : NULL;
    return field ? scan_member(at, field->type, (char *)record + field->offset) : skip_value(at);
}

bool scanner_read(char *text, size_t length, Guesses *guesses, Record *record)
{
    char *at = skip_space(text);
    if (*at != '{')
        return false;
    size_t position = 0;
    do {
        uint8_t *guess = &guesses->fields[position++ % sizeof guesses->fields];
        if (!(at = scan_pair(skip_space(at + 1), guess, record)))
            return false;
        at = skip_space(at);
    } while (*at == ',');
    return *at == '}' && skip_space(at + 1) == text + length;
}
