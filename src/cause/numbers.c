#include "cause/numbers.h"

#include "base/memory.h"

#include <math.h>

/* An error is marginal if it is within this many times its tolerance, or below this floor. The
 * floor is for the default tolerances, which a sum in another order exceeds many times. */
static const double MARGIN = 10, FLOOR = 1e-3;

enum { SEARCHED_BYTES = 4000 };

static const char NOT_FINITE[] = "NaN or infinite values";

#define NUMBER "([-+]?(?:nan|inf|\\d[\\d.]*(?:e[-+]?\\d+)?))"

static Expression COMPARISON = {
    .text = "are not close|Tensor-likes are not equal|Not equal to tolerance|Arrays are not "
            "(?:almost )?"
            "equal|\xC2\xB1|The difference between .* exceeds|Which is: -?(?:nan|inf|\\d+\\.\\d)"};

static Expression NOT_FINITE_VALUE = {
    .text = "(?:nan|inf) location mismatch|(?:Obtained|Which is|assert):? -?(?:nan|inf)\\b"};

static Expression COMPARED_WITH_NAN = {
    .text = "\\A(?:assert|AssertionError:) (?=.* [!=<>]=? ).*\\bnan\\b"};

/* A difference, and then its tolerance. */
static Expression ABSOLUTE = {
    .text = "(?|[Aa]bsolute difference[a-z ]*: " NUMBER "(?:.*up to " NUMBER ")?|"
            " is " NUMBER ", which exceeds(?s:.*)evaluates to " NUMBER ")"};
static Expression RELATIVE = {.text = "[Rr]elative difference[a-z ]*: " NUMBER "(?:.*up to " NUMBER
                                      ")?"};
static Expression NUMPY_TOLERANCES = {.text = "rtol=" NUMBER ", atol=" NUMBER};

/* The value, what was expected, and perhaps a tolerance. */
static Expression VALUES = {.text = "(?|assert " NUMBER " == " NUMBER " \xC2\xB1 " NUMBER "|"
                                    "Which is: " NUMBER "(?s:.*?)\\s" NUMBER "\\s*\\z)"};

typedef struct Difference {
    double size, tolerance; /* NAN if the text does not give it */
} Difference;

static Difference find_difference(View text, Expression *expression)
{
    Groups groups;
    if (!view_match(text, expression, &groups))
        return (Difference){NAN, NAN};
    double size = view_number(groups.of[1]);
    return (Difference){isnan(size) ? INFINITY : size, view_number(groups.of[2])};
}

static bool is_marginal(Difference difference)
{
    return difference.size <= fmax(MARGIN * difference.tolerance, FLOOR);
}

const char *numbers_classify(View exception)
{
    View text = view_head(exception, SEARCHED_BYTES);
    if (view_match(view_first_line(text), &COMPARED_WITH_NAN, NULL))
        return NOT_FINITE;
    if (!view_match(text, &COMPARISON, NULL))
        return NULL;
    Difference absolute = find_difference(text, &ABSOLUTE);
    Difference relative = find_difference(text, &RELATIVE);
    /* A relative difference is also infinite where 0 was expected. */
    if (isinf(absolute.size) || view_match(text, &NOT_FINITE_VALUE, NULL))
        return NOT_FINITE;
    Groups groups;
    if (view_match(text, &NUMPY_TOLERANCES, &groups)) {
        relative.tolerance = view_number(groups.of[1]);
        absolute.tolerance = view_number(groups.of[2]);
    } else if (isnan(absolute.size) && view_match(text, &VALUES, &groups)) {
        double expected = view_number(groups.of[2]);
        absolute.size = fabs(view_number(groups.of[1]) - expected);
        absolute.tolerance = view_number(groups.of[3]);
        relative.size = absolute.size / fabs(expected);
    }
    if (isnan(absolute.size))
        return NULL; /* the shapes differ, or the values are not numbers */
    /* The two greatest differences can be of different elements, but each is a bound for all. */
    return is_marginal(absolute) || is_marginal(relative) ? "marginal error" : "gross error";
}
