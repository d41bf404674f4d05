#include "base/secrets.h"

#include "base/encodings.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/patterns.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* A shorter value appears in any log by chance. */
enum { SHORTEST = 6, SHORTEST_PASSWORD = 4, SHORTEST_KEY = 8 };

typedef enum Rule {
    RULE_SECRET_NAME,
    RULE_PASSWORD_NAME,
    RULE_COUNT_NAME,
    RULE_LOGIN_NAME,
    RULE_LOGIN,
    RULE_TAKES_SECRET,
    RULE_SETS_NAME,
    RULE_CREDENTIALS,
    RULE_OPTION,
    RULE_ASSIGNED_PASSWORD,
    RULE_ASSIGNED_KEY,
    RULE_QUOTED_VALUE,
    RULE_BARE_VALUE,
    RULE_PLACEHOLDER,
    RULE_WORD,
    RULE_NUMBER,
    RULE_COUNT,
} Rule;

#define PASSWORD "passw(?:or)?d|passphrase|secret"

/* What is assigned to a name: up to the end of its line or of its item. It can also be in a call
 * such as setdefault("NAME", ...), or in brackets on the next line of a diff. */
#define ASSIGNED                                                                                   \
    "(?:[\"']?\\]?(?: *: *str)? *(?::=|=(?!=)|:)|(?<=(?-i)[A-Z\\d])[\"'],) "                       \
    "*(?:\\(\\s*\\+?\\s*)?\\K"                                                                     \
    "(?:\"[^\"\\n]*+\"|'[^'\\n]*+'|[^\\n,;}\"']++)++"

static const char *const rules[RULE_COUNT] = {
    /* Broad on purpose: a harmless name that matches only has to be given again on a resume. */
    [RULE_SECRET_NAME] =
        "TOKEN(?!IZER)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|"
        "[_-]PWD(?:[_-]|$)|"
        "(?:^|[_-])(?:API|ACCESS|PRIVATE)?(?:KEY|AUTH|PASS|PAT|DSN)S?\\d*(?:[_-]|$)",
    [RULE_PASSWORD_NAME] = "(?:PASSW(?:OR)?D|PASSPHRASE|SECRET|[_-]PWD|[_-]PASS)$",
    [RULE_COUNT_NAME] = "TOKENS|(?:MAX|MIN|NUM)[_-].*TOKEN|TOKEN[_-](?:LIMIT|LEN|SIZE|COUNT|ID)",
    [RULE_LOGIN_NAME] = "(?:^|[_-])(?:LOGIN|CREDS|USERPASS)$",
    [RULE_LOGIN] = "^[\\w.@-]+:\\K(?!//|\\d{1,5}$).+", /* the password, but not a port */
    /* After any other option, such as --no-auth, the next word may be a test. */
    [RULE_TAKES_SECRET] = "^--(?!no-)[\\w-]*(?:token|key|" PASSWORD ")$",
    [RULE_SETS_NAME] = "^(?:-o|--override-ini|--env)(?:=|$)",
    [RULE_CREDENTIALS] =
        PATTERNS_URL_CREDENTIALS "|(?<=password=|passwd=|;pwd=|secret=|token=)[^\\s;&]+",
    [RULE_OPTION] = "(?<!\\S)--(?!no-)[\\w-]*(?:token|key|" PASSWORD ")[= ]+"
                    "(?|\"\\K[^\"]+|'\\K[^']+|\\K[^\\s-]\\S*)",
    [RULE_ASSIGNED_PASSWORD] = "(?:" PASSWORD ")" ASSIGNED,
    /* In lower case, `dispatch_key` and `fusion_pass` are ordinary names. */
    [RULE_ASSIGNED_KEY] = "(?:" PASSWORD "|token|" PATTERNS_SECRET_KEY
                          "|(?-i:_(?:KEY|AUTH|PASS|PWD|PAT)))(?:[_-]\\w{1,12}+)?" ASSIGNED,
    [RULE_QUOTED_VALUE] =
        "(?:^| (?:and|or|else) +)b?(?![\"'][A-Z_]+_(?:TOKEN|KEY|SECRET|PASSWORD)[\"'])"
        "([\"'])\\K(?![<\\[{$%])[^\\x00-\\x20\\\\]+?(?=\\1)",
    [RULE_BARE_VALUE] = "^(?![<\\[{$%*&!|>])[^\\x00-\\x20\"'`]++(?=\\s*(?:#|$))",
    /* Hiding these values would damage every log, and the surrounding words would reveal them
     * anyway. */
    [RULE_PLACEHOLDER] =
        "^(?:true|false|none|null|auto|default|(?:en|dis)abled|dummy|empty|unset|"
        "tests?|testing|pass|password|secret|token|user|root|python|pytest|"
        "postgres|mysql|redis|mongo|guest|example|b?float\\d\\w*|complex\\d+|"
        "(?:py)?torch|cuda|rocm|passed|skipped|x?failed|error|missed|\\*+|" SECRETS_HIDDEN ")$",
    [RULE_WORD] = "^(?:[a-z]{1,8}|\\d{1,8})$",
    [RULE_NUMBER] = "^\\d+$",
};

static Mask known;
static pcre2_code *compiled[RULE_COUNT];

/* If `bounds` is not NULL, searches from `bounds[1]`, and sets `bounds` to the first match. */
static bool find_within(Rule rule, const char *text, size_t length, size_t *bounds)
{
    int cause;
    PCRE2_SIZE offset;
    if (!compiled[rule])
        compiled[rule] = memory_check(pcre2_compile((PCRE2_SPTR)rules[rule], PCRE2_ZERO_TERMINATED,
                                                    PCRE2_CASELESS, &cause, &offset, NULL));
    pcre2_match_data *match = memory_check(pcre2_match_data_create(1, NULL));
    bool found = pcre2_match(compiled[rule], (PCRE2_SPTR)text, length, bounds ? bounds[1] : 0,
                             PCRE2_NOTEMPTY, match, NULL) >= 0;
    if (found && bounds)
        memcpy(bounds, pcre2_get_ovector_pointer(match), 2 * sizeof *bounds);
    pcre2_match_data_free(match);
    return found;
}

static bool find(Rule rule, const char *text, size_t *bounds)
{
    return find_within(rule, text, strlen(text), bounds);
}

static bool matches(Rule rule, const char *text)
{
    return find(rule, text, NULL);
}

/* The path of a file that holds a secret is not itself a secret. */
static bool is_path(const char *value)
{
    const char *end = value[0] == '/' ? strchr(value + 1, '/') : NULL;
    char *top = end && end > value + 1 ? memory_check(strndup(value, (size_t)(end - value))) : NULL;
    bool exists = top && access(top, F_OK) == 0;
    free(top);
    return exists;
}

static void learn(const char *value, size_t shortest)
{
    size_t length = strlen(value);
    if (length < shortest || matches(RULE_PLACEHOLDER, value) || is_path(value))
        return;
    bool may_be_ordinary = length < SHORTEST || matches(RULE_WORD, value);
    encodings_add_all(&known, value, may_be_ordinary ? MASK_AS_WORD : MASK_ANYWHERE);
}

/* Adds a copy of each match to the array. */
static void find_all(Rule rule, const char *text, char ***found)
{
    size_t length = strlen(text);
    for (size_t bounds[2] = {0}; find_within(rule, text, length, bounds);)
        arrput(*found, memory_check(strndup(text + bounds[0], bounds[1] - bounds[0])));
}

/* Of a URL's credentials, the password is a secret by itself. */
static void learn_matches(Rule rule, const char *value)
{
    char **parts = NULL;
    find_all(rule, value, &parts);
    for (size_t i = 0; i < arrlenu(parts); i++) {
        const char *colon = strchr(parts[i], ':');
        learn(parts[i], SHORTEST);
        if (colon)
            learn(colon + 1, SHORTEST_PASSWORD);
    }
    memory_free_strings(parts);
}

/* A key must have a digit. This excludes values such as a language model's `eos_token`. */
static void learn_assigned(Rule rule, const char *text, bool is_code)
{
    char **assigned = NULL, **values = NULL;
    find_all(rule, text, &assigned);
    for (size_t i = 0; i < arrlenu(assigned); i++) {
        find_all(RULE_QUOTED_VALUE, assigned[i], &values);
        if (!is_code)
            find_all(RULE_BARE_VALUE, assigned[i], &values);
    }
    for (size_t i = 0; i < arrlenu(values); i++) {
        if (rule == RULE_ASSIGNED_PASSWORD)
            learn(values[i], SHORTEST_PASSWORD);
        else if (strpbrk(values[i], "0123456789") && !matches(RULE_NUMBER, values[i]))
            learn(values[i], SHORTEST_KEY);
    }
    memory_free_strings(assigned);
    memory_free_strings(values);
}

static void learn_variable(const char *name, const char *value)
{
    if (secrets_is_named(name, value)) {
        learn(value, matches(RULE_PASSWORD_NAME, name) ? SHORTEST_PASSWORD : SHORTEST);
        learn_matches(RULE_LOGIN, value);
    }
    if (strpbrk(value, "@="))
        learn_matches(RULE_CREDENTIALS, value);
    if (strstr(value, "--"))
        learn_matches(RULE_OPTION, value);
}

/* NAME=VALUE. Anything else is a value with no name. */
static void learn_assignment(const char *text)
{
    size_t length = strcspn(text, "= \t\n/:");
    char *name = memory_check(strndup(text, text[length] == '=' ? length : 0));
    learn_variable(name, name[0] ? text + length + 1 : text);
    free(name);
}

static void begin(void)
{
    patterns_add_all(&known);
    for (char **variable = environ; *variable; variable++)
        learn_assignment(*variable);
}

const Mask *secrets_mask(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin);
    return &known;
}

void secrets_hide(char *text, size_t length)
{
    Error all_hidden;
    if (text)
        mask_apply(secrets_mask(), text, text, length, &all_hidden);
}

void secrets_hide_text(char *text)
{
    secrets_hide(text, text ? strlen(text) : 0);
}

bool secrets_hide_file(const char *path, Error *error)
{
    enum { HEAD = 4096 };
    int descriptor = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct stat status = {0};
    bool ok = descriptor >= 0 && fstat(descriptor, &status) == 0;
    size_t length = (size_t)status.st_size;
    if (ok && length > 0) {
        char *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        ok = bytes != MAP_FAILED;
        if (ok && memchr(bytes, '\0', MIN(length, HEAD)))
            mask_values(secrets_mask(), bytes, length);
        else if (ok)
            secrets_hide(bytes, length);
        ok = ok && munmap(bytes, length) == 0;
    }
    if (!ok)
        error_system(error, "hide the secrets in", path);
    file_close(&descriptor);
    return ok;
}

bool secrets_is_named(const char *name, const char *value)
{
    if (matches(RULE_LOGIN_NAME, name) && matches(RULE_LOGIN, value))
        return true;
    return matches(RULE_SECRET_NAME, name) &&
           !(matches(RULE_COUNT_NAME, name) && matches(RULE_NUMBER, value));
}

void secrets_redact(const char *name, const char *value, Buffer *out)
{
    if (secrets_is_named(name, value)) {
        buffer_add_text(out, SECRETS_HIDDEN);
        return;
    }
    size_t done = 0;
    for (size_t bounds[2] = {0}; find(RULE_CREDENTIALS, value, bounds); done = bounds[1]) {
        buffer_add(out, value + done, bounds[0] - done);
        buffer_add_text(out, SECRETS_HIDDEN);
    }
    buffer_add_text(out, value + done);
}

void secrets_learn_variable(const char *name, const char *value)
{
    secrets_mask();
    learn_variable(name, value);
}

void secrets_learn_password(const char *value)
{
    secrets_mask();
    learn(value, SHORTEST_PASSWORD);
}

void secrets_learn_assignments(const char *text, bool is_code)
{
    secrets_mask();
    learn_assigned(RULE_ASSIGNED_PASSWORD, text, is_code);
    learn_assigned(RULE_ASSIGNED_KEY, text, is_code);
}

void secrets_learn_arguments(const char *const *arguments)
{
    secrets_mask();
    for (size_t i = 0; i < arrlenu(arguments); i++) {
        const char *argument = arguments[i], *before = i > 0 ? arguments[i - 1] : "";
        size_t setter[2] = {0};
        if (argument[0] != '-' && matches(RULE_TAKES_SECRET, before))
            learn_variable(before, argument);
        else if (find(RULE_SETS_NAME, argument, setter))
            learn_assignment(argument + setter[1]);
        else if (argument[0] == '-' || (matches(RULE_SETS_NAME, before) && !strchr(before, '=')))
            learn_assignment(argument);
        else if (!strstr(argument, "::")) /* an ID's parameters are made-up values */
            learn_variable("", argument);
    }
}
