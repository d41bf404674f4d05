#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

static const double MIN_JUMP = 1;

static bool is_held;
static double held_offset; /* the system's clock minus the steady clock */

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

static double read_offset(void)
{
    return read_clock(CLOCK_REALTIME) - clock_steady();
}

double clock_wall(void)
{
    return clock_round(is_held ? clock_steady() + held_offset : read_clock(CLOCK_REALTIME));
}

void clock_hold(void)
{
    held_offset = read_offset();
    is_held = true;
}

void clock_release(void)
{
    is_held = false;
}

double clock_follow(void)
{
    double jump = is_held ? read_offset() - held_offset : 0;
    if (fabs(jump) < MIN_JUMP)
        return 0;
    held_offset += jump;
    return jump;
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
