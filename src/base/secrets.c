#include "base/secrets.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/shapes.h"
#include "base/spellings.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* A shorter value is all over any log by chance. */
enum { SHORTEST = 6, SHORTEST_PASSWORD = 4 };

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
    RULE_QUOTED_ASSIGNMENT,
    RULE_BARE_ASSIGNMENT,
    RULE_PLACEHOLDER,
    RULE_WORD,
    RULE_NUMBER,
    RULE_COUNT,
} Rule;

#define PASSWORD "(?:passw(?:or)?d|passphrase|secret)"

/* A name that is followed by a value with a digit, as the `eos_token` of a language model is not.
 */
#define TOKEN "(?:token|" SHAPES_SECRET_KEY ")(?=[\"'\\] :=b]{1,16}[\\w+/=.~-]{0,512}?\\d)"

#define UNQUOTED(least)                                                                            \
    " *[=:] *\\K(?![<\\[{$%*&!|>])[^\\x00-\\x20\"'`]{" #least ",512}+(?= *(?:[#\\r\\n]|$))"

static const char *const rules[RULE_COUNT] = {
    /* Wide on purpose: a harmless name that matches only has to be given again on a resume. */
    [RULE_SECRET_NAME] =
        "TOKEN(?!IZER)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|"
        "[_-]PWD(?:[_-]|$)|"
        "(?:^|[_-])(?:API|ACCESS|PRIVATE)?(?:KEY|AUTH|PASS|PAT|DSN)S?\\d*(?:[_-]|$)",
    [RULE_PASSWORD_NAME] = "(?:PASSW(?:OR)?D|PASSPHRASE|SECRET|[_-]PWD|[_-]PASS)$",
    [RULE_COUNT_NAME] = "TOKENS|(?:MAX|MIN|NUM)[_-].*TOKEN|TOKEN[_-](?:LIMIT|LEN|SIZE|COUNT|ID)",
    [RULE_LOGIN_NAME] = "(?:^|[_-])(?:LOGIN|CREDS|USERPASS)$",
    [RULE_LOGIN] = "^[\\w.@-]+:\\K(?!//|\\d{1,5}$).+", /* the password, and no port */
    /* After any other option, such as --no-auth, the next word may well be a test. */
    [RULE_TAKES_SECRET] = "^--(?!no-)[\\w-]*(?:token|password|secret|key)$",
    [RULE_SETS_NAME] = "^(?:-o|--override-ini|--env)(?:=|$)",
    [RULE_CREDENTIALS] = SHAPES_URL_CREDENTIALS "|(?<=password=|passwd=|secret=|token=)[^\\s;&]+",
    [RULE_OPTION] = "(?<!\\S)--(?!no-)[\\w-]*(?:token|password|secret|key)[= ]+"
                    "(?|\"\\K[^\"]+|'\\K[^']+|\\K[^\\s-]\\S*)",
    [RULE_QUOTED_ASSIGNMENT] = PASSWORD SHAPES_QUOTED(4) "|" TOKEN SHAPES_QUOTED(8),
    [RULE_BARE_ASSIGNMENT] = PASSWORD UNQUOTED(4) "|" TOKEN UNQUOTED(8),
    /* To hide one of these would damage every log, and the words around it would give it away. */
    [RULE_PLACEHOLDER] =
        "^(?:true|false|none|null|auto|default|(?:en|dis)abled|dummy|empty|unset|"
        "tests?|testing|pass|password|secret|token|user|root|python|pytest|"
        "(?:py)?torch|cuda|rocm|passed|skipped|x?failed|error|missed|\\*+|" SECRETS_HIDDEN ")$",
    [RULE_WORD] = "^(?:[a-z]{1,8}|\\d{1,8})$",
    [RULE_NUMBER] = "^\\d+$",
};

static Mask known;
static pcre2_code *compiled[RULE_COUNT];

/* Sets `bounds`, if that is not NULL, to where the first match from `bounds[1]` on is. */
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

/* The path of a file that holds a secret is none itself. */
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
    spellings_add_all(&known, value, may_be_ordinary ? MASK_AS_WORD : MASK_ANYWHERE);
}

/* Of a URL's credentials, the password is a secret by itself. */
static void learn_matches(Rule rule, const char *value, size_t shortest)
{
    size_t length = strlen(value);
    for (size_t bounds[2] = {0}; find_within(rule, value, length, bounds);) {
        char *part = memory_check(strndup(value + bounds[0], bounds[1] - bounds[0]));
        const char *colon = strchr(part, ':');
        learn(part, shortest);
        if (colon)
            learn(colon + 1, SHORTEST_PASSWORD);
        free(part);
    }
}

static void learn_variable(const char *name, const char *value)
{
    if (secrets_is_named(name, value)) {
        learn(value, matches(RULE_PASSWORD_NAME, name) ? SHORTEST_PASSWORD : SHORTEST);
        learn_matches(RULE_LOGIN, value, SHORTEST);
    }
    if (strpbrk(value, "@="))
        learn_matches(RULE_CREDENTIALS, value, SHORTEST);
    if (strstr(value, "--"))
        learn_matches(RULE_OPTION, value, SHORTEST);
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
    shapes_add_all(&known);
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
    learn_matches(RULE_QUOTED_ASSIGNMENT, text, SHORTEST_PASSWORD);
    if (!is_code)
        learn_matches(RULE_BARE_ASSIGNMENT, text, SHORTEST_PASSWORD);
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
