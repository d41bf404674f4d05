/* How wrong the numbers are, in the failure of a comparison by PyTorch, NumPy, pytest.approx or
 * GoogleTest. */
#ifndef OUTLAST_CAUSE_NUMBERS_H
#define OUTLAST_CAUSE_NUMBERS_H

#include "cause/view.h"

/* "NaN or infinite values", "marginal error" or "gross error". NULL if the exception's text is not
 * about wrong numbers. */
const char *numbers_classify(View exception);

#endif
