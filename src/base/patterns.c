#include "base/patterns.h"

#include "base/memory.h"

/* A byte of an unquoted value. It excludes every byte that would end the surrounding text. */
#define BARE "[^\\x00-\\x20\"'`<>,;&$()\\]\\\\]"

/* Code that passes a value on, such as connect(password=self.password), shows no secret. */
#define NO_CODE "(?!(?i:none|null|true|false|pass(?:w(?:or)?d)?|token)\\b|(?:self|args|os)\\.|\\{)"

/* The special tokens of a language model. */
#define NO_TOKENIZER "(?<!(?i)eos_|bos_|pad_|unk_|sep_|cls_|eot_|end_|mask_|stop_|start_)"

/* What follows the name in NAME = "value", and in 'NAME': 'value'. The value has at least `least`
 * bytes, and is neither a template nor the name of a variable. */
#define QUOTED(least)                                                                              \
    "[\"']?\\]? *(?::=|[=:]) *b?(?![\"'](?:[<\\[{$%]|[A-Z_]+_(?:TOKEN|KEY|SECRET|PASSWORD)[\"']))" \
    "(?:\"\\K[^\\x00-\\x20\\\\\"]{" #least ",512}+(?=\")|'\\K[^\\x00-\\x20\\\\']{" #least          \
    ",512}+(?='))"

/* NAME=value, as an environment has it. After a colon, a word with no digit may begin a sentence.
 */
#define EXPORTED "(?:=|: (?=" BARE "{0,64}?\\d|" BARE "++$))" NO_CODE "\\K" BARE "{6,}"

/* Each pattern is tried only on text that has one of its words. */
static const struct {
    const char *words, *pattern;
} keyword_patterns[] = {
    {"ghp_ gho_ ghu_ ghs_ ghr_", "gh[pousr]_[A-Za-z0-9]{30,}"},
    {"github_pat_", "github_pat_\\w{22,}"},
    {"glpat-", "glpat-[\\w-]{20,}"},
    {"hf_", "(?<!_)hf_[A-Za-z0-9]{30,}"},
    {"sk-", "(?<![A-Za-z0-9])sk-[\\w-]{32,}"},
    {"xox", "xox[abeprs]-[\\w-]{10,}"},
    {"ks.slack", "hooks\\.slack\\.com/services/\\K[\\w/]{20,}"},
    {"akia asia", "A[KS]IA[A-Z0-9]{16}"},
    {"aiza", "AIza[\\w-]{35}"},
    {"pypi-age", "pypi-AgE[\\w-]{50,}"},
    {"npm_", "npm_[A-Za-z0-9]{36}"},
    {"dckr_pat_", "dckr_pat_[\\w-]{20,}"},
    {"eyj", "(?<![\\w-])eyJ[\\w-]{8,}+\\.eyJ[\\w-]{8,}+\\.[\\w-]*"},
    {"--begin", "BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,20}-----\\K"
                "(?:(?s:.{16,8000}?)(?=-----END)|[\\w+/=\\s\\\\]{15,8000}[\\w+/=])"},

    {"://", PATTERNS_URL_CREDENTIALS},
    {"gnature= sig= credential=",
     "(?i)(?:[?&]|&amp;|\\\\u0026)(?:x-[a-z]+-)?(?:signature|sig|credential)=\\K[\\w%+/=~.-]{16,}"},
    {"ken=", "(?i)[?&;_-]token=" NO_CODE "\\K(?=[a-z_.]{0,64}+[\\dA-Z%]|(?<=[?&;]token=))"
             "[\\w.~+/%-]{12,}"},

    {"bearer", "Bearer \\K[\\w.~+/=-]{16,}"},
    {"uthorization", "uthorization[\"']?: [\"']?(?:Basic|Bearer|[Tt]oken) \\K[\\w.~+/=-]{6,}"},
    {"kie", "Cookie[\"']?: [\"']?\\K[\\w.-]++=[^\\r\\n\"'\\\\]{6,}"},

    {"ssword sswd hrase", "(?i)pass(?:word|wd|phrase)" QUOTED(4)},
    {"ssword= sswd=", "(?i)passw(?:or)?d=" NO_CODE "\\K" BARE "{4,}"},
    {"ssword: sswd: hrase", "PASS(?:WORD|WD|PHRASE)" EXPORTED},
    {"ken", NO_TOKENIZER "(?i:token)(?!(?<= token): [\"'][A-Za-z_]+[\"'])" QUOTED(8)},
    {"ken= ken:", NO_TOKENIZER "TOKEN" EXPORTED},
    {"cret", "(?i:secret)" QUOTED(6) "|SECRET" EXPORTED},
    {"key", "(?i)" PATTERNS_SECRET_KEY QUOTED(6)},
    {"key= key:", "(?:API|ACCESS|PRIVATE|SECRET)_KEY" EXPORTED "|[Aa]pi[_-][Kk]ey(?:=|: )" NO_CODE
                  "\\K[\\w.~+/%-]{12,}"},

    /* A command's option. After a space, a word with no digit may be part of a sentence. */
    {"ken ssword cret key", "--(?!no-)[\\w-]{0,40}?" NO_TOKENIZER
                            "(?<!eos-|bos-|pad-)(?:token|password|secret|" PATTERNS_SECRET_KEY
                            ")(?:=|(?= " BARE "{0,64}?\\d| " BARE "{16}) )\\K(?!-)" BARE "{6,}"},
};

_Static_assert(COUNT_OF(keyword_patterns) <= 64, "a Mask has a bit for each");

void patterns_add_all(Mask *mask)
{
    for (size_t i = 0; i < COUNT_OF(keyword_patterns); i++)
        mask_add_keyword_pattern(mask, keyword_patterns[i].words, keyword_patterns[i].pattern);
}
