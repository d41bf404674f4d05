#include "cause/key.h"

#include "base/memory.h"

#include <ctype.h>
#include <strings.h>

/* The start of a message identifies it. Advice, tensors and commands come later. */
enum { MAX_WORDS = 24, HASH_BYTES = 12 };

/* Names in which the digits are a part of the meaning. */
static Expression MEANINGFUL = {
    .text = "(?i)\\A(?:(?:[ub]|qu?|ml)?(?:int|float|complex|half|bool|bits)\\d+(?:x\\d)?|"
            "(?:v\\d+)?(?:b?fp?|tf|[iusc])(?:8|16|32|64|128)r?|fp[46]|e\\dm\\d[a-z]*|[a-z]*[1-3]d|"
            "(?:log|exp|expm|atan|relu|sha|utf|avx|nrm)\\d+p?|l[12]|c10d?)\\z"};

/* As in MLIR: 2x3xf32. */
static Expression SHAPE_AND_TYPE = {.text = "\\A(?!0x)(?:\\d+x)+([a-z]+\\d\\w*)\\z"};

/* Values, like numbers. */
static const char *const LITERALS[] = {"true", "false", "none", "nan", "inf"};

static const char *const BEFORE_NAME[] = {"host", "hostname"};

/* A number after one of these words is a code. */
static const char *const BEFORE_CODE[] = {"code",   "errno",    "error",   "err",       "status",
                                          "signal", "exitcode", "failure", "hiperror_t"};

/* These depend on the size before them. */
static const char *const UNITS[] = {"b",  "byte", "bytes", "kb",  "kib", "mb", "mib",
                                    "gb", "gib",  "tb",    "tib", "ms",  "s",  "us"};

/* The brackets after one of these words have a value. */
static const char *const VALUES[] = {"tensor",      "faketensor",       "array",
                                     "sampleinput", "functionaltensor", "parameter"};

/* PyTorch on ROCm uses either word, depending on its version. */
static const struct {
    const char *word, *replacement;
} SYNONYMS[] = {{"cuda", "HIP"}, {"hip", "HIP"}, {"cublas", "HIPBLAS"}, {"rccl", "NCCL"}};

/* HIP 5 prints an error's name where later versions print its text. */
static const struct {
    const char *name, *text;
} HIP_ERRORS[] = {
    {"Assert", "device-side assert triggered"},
    {"IllegalAddress", "an illegal memory access was encountered"},
    {"InvalidConfiguration", "invalid configuration argument"},
    {"InvalidDevice", "invalid device ordinal"},
    {"InvalidDeviceFunction", "invalid device function"},
    {"InvalidImage", "device kernel image is invalid"},
    {"InvalidValue", "invalid argument"},
    {"LaunchFailure", "unspecified launch failure"},
    {"LaunchOutOfResources", "too many resources requested for launch"},
    {"NoBinaryForGpu", "no kernel image is available for execution on the device"},
    {"NoDevice", "no ROCm-capable device is detected"},
    {"OutOfMemory", "out of memory"},
    {"SharedObjectInitFailed", "shared object initialization failed"},
};

static Expression RETURNED_CODE = {
    .text = "\\b(?:hip|cu|roc|[nr]ccl|hsa|miopen)\\w+(?:\\(.*\\))? (?:returned|failed with) "
            "(-?\\d{1,5})\\b"};

static Expression HIP_ERROR_BY_NAME = {.text = "(?:HIP|CUDA) error: (?:hip|cuda)Error(\\w+)"};

/* Messages that continue differently from one test or version to the next. The groups are the part
 * that names the error. */
static Expression NAMING_PART = {
    .text = "(?|((?:HIP|CUDA) error: (?:\\w+ when calling `? ?\\w+|[^(\\[]*))|"
            "((?:HIP|CUDA) out of memory)|"
            "(Triton Error \\[\\w+\\]: +Code: \\d+)|"
            "(?:Cuda|HIP) (failure):? (?:\\d+ )?('.*')|"
            "(out of resource: [\\w ]+)|"
            "(RESOURCE_EXHAUSTED: Out of memory)|"
            "(Could not run '\\S+') with arguments from the ('\\w+')|"
            "(No module named '[\\w.]+')|"
            "(undefined symbol: \\S+)|"
            "(\\[Errno \\d+\\] [^:]*))"};

static bool is_one_of(View word, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (word.length > 0 && tolower((unsigned char)*word.at) == *list[i] &&
            strlen(list[i]) == word.length && strncasecmp(word.at, list[i], word.length) == 0)
            return true;
    return false;
}

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || (unsigned char)byte >= 0x80 || byte == '_' ||
           byte == '.' || byte == '/' || byte == '-' || byte == '+' || byte == '~';
}

/* What is left of a piece of a word: "buf" of "buf12", and nothing of "0x7f" or "a8Bc1". */
static View lasting_part(View piece)
{
    size_t letters = 0, digits = 0;
    while (letters < piece.length && !isdigit((unsigned char)piece.at[letters]))
        letters++;
    while (letters + digits < piece.length && isdigit((unsigned char)piece.at[letters + digits]))
        digits++;
    if (digits == 0 || (digits < piece.length && view_match(piece, &MEANINGFUL, NULL)))
        return piece;
    bool is_counted = letters + digits == piece.length && letters > 1 && piece.length < HASH_BYTES;
    bool is_hexadecimal = true;
    for (size_t i = 0; i < letters; i++)
        is_hexadecimal = is_hexadecimal && isxdigit((unsigned char)piece.at[i]);
    Groups groups;
    if (letters == 0 && view_match(piece, &SHAPE_AND_TYPE, &groups))
        return groups.of[1];
    if (view_begins(piece, "gfx"))
        return view_head(piece, strlen("gfx"));
    return view_head(piece, is_counted && !is_hexadecimal ? letters : 0);
}

/* Each word counts once, since a list can have any length. */
static bool has_piece(const Buffer *key, View piece)
{
    const char *at = key->data, *end = at ? at + key->length : NULL;
    for (; at && (at = memmem(at, (size_t)(end - at), piece.at, piece.length)); at++)
        if (at > key->data && at[-1] == ' ' &&
            (at + piece.length == end || at[piece.length] == ' '))
            return true;
    return false;
}

static void add_piece(Buffer *key, View piece)
{
    for (size_t i = 0; i < COUNT_OF(SYNONYMS); i++)
        if (is_one_of(piece, &SYNONYMS[i].word, 1))
            piece = view_of(SYNONYMS[i].replacement);
    if (has_piece(key, piece))
        return;
    buffer_add(key, " ", 1);
    view_add(key, piece);
}

/* Returns whether anything of the word lasts. */
static bool add_word(Buffer *key, View word)
{
    size_t before = key->length;
    if (view_begins(word, "_Z") ||
        view_begins(word, "llvm.")) { /* symbols, whose digits all count */
        add_piece(key, word);
        return true;
    }
    for (const char *at = word.at, *end = view_end(word); at < end; at++) {
        const char *start = at;
        while (at < end && (isalnum((unsigned char)*at) || (unsigned char)*at >= 0x80))
            at++;
        View piece = lasting_part((View){start, (size_t)(at - start)});
        if (piece.length > 0)
            add_piece(key, piece);
    }
    return key->length > before;
}

static bool is_count(View word)
{
    size_t digits = 0;
    while (digits < word.length && isdigit((unsigned char)word.at[digits]))
        digits++;
    return digits > 0 && digits == word.length;
}

/* Paths, units, values, and the names of hosts, tests, and temporary or generated files. */
static bool is_incidental(View word, View previous)
{
    bool follows_number = previous.at && isdigit((unsigned char)*previous.at);
    bool is_compound = memchr(word.at, '.', word.length) || memchr(word.at, '-', word.length);
    bool is_python_file = word.length > 3 && view_is(view_from(word, view_end(word) - 3), ".py");
    return memchr(word.at, '/', word.length) || is_python_file || view_begins(word, "test_") ||
           view_begins(word, "tmp") || is_one_of(word, LITERALS, COUNT_OF(LITERALS)) ||
           (follows_number && is_one_of(word, UNITS, COUNT_OF(UNITS))) ||
           (is_compound && is_one_of(previous, BEFORE_NAME, COUNT_OF(BEFORE_NAME)));
}

/* Of a path, only a shared library's name is kept. */
static View library_in(View word)
{
    const char *slash = memrchr(word.at, '/', word.length);
    View name = slash ? view_from(word, slash + 1) : word;
    return view_begins(name, "lib") && view_find(name, ".so") ? name : word;
}

static const char *after_brackets(const char *at, const char *end)
{
    for (int depth = 0; at < end; at++)
        if ((depth += (*at == '(') - (*at == ')')) == 0)
            return at + 1;
    return end;
}

size_t key_add_words(Buffer *key, View text)
{
    size_t count = 0;
    View previous = {0};
    text = view_head(text, VIEW_LINE_BYTES);
    for (const char *at = text.at, *end = view_end(text); at != end && count < MAX_WORDS;) {
        View word = {at, 0};
        for (; at < end && is_in_word(*at); at++)
            word.length++;
        if (word.length == 0) {
            at++;
            continue;
        }
        word.length -= word.length > 1 && at[-1] == '.';
        word = library_in(word);
        bool is_number = isdigit((unsigned char)word.at[word.length > 1 && *word.at == '-']);
        if (at < end && *at == '(' &&
            (view_begins(word, "np.") || is_one_of(word, VALUES, COUNT_OF(VALUES)))) {
            at = after_brackets(at, end);
        } else if (is_number && word.length <= 6 && !memchr(word.at, '.', word.length) &&
                   is_one_of(previous, BEFORE_CODE, COUNT_OF(BEFORE_CODE))) {
            add_piece(key, word);
            count++;
        } else if (!is_incidental(word, previous)) {
            /* "1 element" and "2 elements" */
            word.length -= is_count(previous) && word.length > 2 && view_end(word)[-1] == 's';
            count += add_word(key, word);
        }
        previous = word;
    }
    return count;
}

size_t key_add_message(Buffer *key, View message)
{
    Groups groups;
    const char *replica = view_find(message, ": while running replica "); /* XLA adds this */
    message.length = replica ? (size_t)(replica - message.at) : message.length;
    bool has_name = view_match(message, &HIP_ERROR_BY_NAME, &groups);
    for (size_t i = 0; has_name && i < COUNT_OF(HIP_ERRORS); i++)
        if (view_is(groups.of[1], HIP_ERRORS[i].name))
            return key_add_words(key, view_of("HIP error")) +
                   key_add_words(key, view_of(HIP_ERRORS[i].text));
    if (view_match(message, &RETURNED_CODE, &groups))
        add_piece(key, groups.of[1]);
    if (!view_match(message, &NAMING_PART, &groups))
        return key_add_words(key, message);
    size_t count = key_add_words(key, groups.of[1]);
    return count + key_add_words(key, groups.of[2]);
}

void key_add_kernel(Buffer *key, View kernel)
{
    static Expression counted = {.text = "\\A(triton_\\w*?)(?:_\\d+)+(?:d\\w*)?\\z"};
    Groups groups;
    buffer_add_text(key, " kernel ");
    view_add(key, view_match(kernel, &counted, &groups) ? groups.of[1] : kernel);
}
