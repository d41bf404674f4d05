#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_round(double seconds)
{
    return round(seconds * 1e6) / 1e6;
}

double clock_wall(void)
{
    return clock_round(read_clock(CLOCK_REALTIME));
}

double clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

bool clock_parse(const char *text, double *seconds, bool *zoned)
{
    struct tm parts = {.tm_isdst = -1};
    char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && (*rest == 'T' || *rest == ' ') ? strptime(rest + 1, "%T", &parts) : NULL;
    if (!rest)
        return false;
    double fraction = *rest == '.' ? strtod(rest, &rest) : 0;
    *zoned = *rest != '\0';
    if (*zoned && !(rest = strptime(rest, "%z", &parts)))
        return false;
    long offset = parts.tm_gmtoff;
    *seconds = (double)(*zoned ? timegm(&parts) - offset : mktime(&parts)) + fraction;
    return *rest == '\0' && fraction < 1;
}

void clock_sleep(double seconds)
{
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    nanosleep(&span, NULL);
}
