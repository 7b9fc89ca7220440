#include "engine/expr/date.h"
#include "common/calendar.h"
#include "engine/expr/expr.h"

#include <math.h>
#include <stdlib.h>

const char *const hm_month_names[12] = { "January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December" };
const char *const hm_weekday_names[7] = { "Sunday",   "Monday", "Tuesday", "Wednesday",
                                          "Thursday", "Friday", "Saturday" };

static bool starts_name(hm_str word, const char *name)
{
    for (size_t i = 0; i < word.len; i++)
        if (!name[i] || (word.ptr[i] | 0x20) != (name[i] | 0x20))
            return false;
    return true;
}

int hm_find_name(const char *const *names, int count, hm_str word)
{
    for (int i = 0; i < count && word.len >= 3; i++)
        if (starts_name(word, names[i]))
            return i;
    return -1;
}

double hm_date_clip(double ms)
{
    return fabs(ms) <= 8.64e15 ? trunc(ms) + 0.0 : NAN; /* the sum turns -0 into 0 */
}

void hm_date_print(hm_buf *buf, double ms, hm_date_style style)
{
    if (isnan(ms)) {
        hm_buf_puts(buf, "Invalid Date");
        return;
    }

    hm_civil t = hm_time_split((int64_t)ms);
    if (style == HM_DATE_DAY || style == HM_DATE_FULL)
        hm_buf_printf(buf, "%.3s %.3s %02d %s%04d", hm_weekday_names[t.weekday],
                      hm_month_names[t.month - 1], t.day, t.year < 0 ? "-" : "", abs(t.year));
    if (style == HM_DATE_FULL)
        hm_buf_printf(buf, " %02d:%02d:%02d GMT+0000 (Coordinated Universal Time)", t.hour,
                      t.minute, t.second);
    if (style == HM_DATE_LOCALE_DAY || style == HM_DATE_LOCALE_FULL)
        hm_buf_printf(buf, "%d/%d/%d", t.month, t.day, t.year > 0 ? t.year : 1 - t.year);
    if (style == HM_DATE_LOCALE_FULL)
        hm_buf_puts(buf, ", ");
    if (style == HM_DATE_LOCALE_TIME || style == HM_DATE_LOCALE_FULL)
        hm_buf_printf(buf, "%d:%02d:%02d %s", (t.hour + 11) % 12 + 1, t.minute, t.second,
                      t.hour < 12 ? "AM" : "PM");
}

typedef struct reader {
    hm_str rest;
    hm_civil time;
    int zone_minutes; /* east of Greenwich */
} reader;

static char peek(const reader *r)
{
    return (char)(r->rest.len ? r->rest.ptr[0] : '\0');
}

static bool at_digit(const reader *r)
{
    return peek(r) >= '0' && peek(r) <= '9';
}

static bool at_sign(const reader *r)
{
    return peek(r) == '+' || peek(r) == '-';
}

/* Takes the next character if it is one of these. */
static bool take(reader *r, const char *choices)
{
    if (!peek(r) || !strchr(choices, peek(r)))
        return false;
    r->rest = hm_str_skip(r->rest, 1);
    return true;
}

static void skip_separators(reader *r)
{
    while (take(r, " ,\t\r\n"))
        continue;
}

/* Returns how many digits it took, or 0 if they are too few. */
static int take_digits(int *out, reader *r, int least, int most)
{
    int count = 0;

    for (*out = 0; count < most && at_digit(r); count++) {
        *out = *out * 10 + (peek(r) - '0');
        r->rest = hm_str_skip(r->rest, 1);
    }
    return count >= least ? count : 0;
}

static hm_str next_word(const reader *r)
{
    hm_str word = { r->rest.ptr, 0 };

    while (word.len < r->rest.len && (word.ptr[word.len] | 0x20) >= 'a' &&
           (word.ptr[word.len] | 0x20) <= 'z')
        word.len++;
    return word;
}

static bool take_word(reader *r, const char *wanted)
{
    hm_str word = next_word(r);

    if (word.len != strlen(wanted) || !starts_name(word, wanted))
        return false;
    r->rest = hm_str_skip(r->rest, word.len);
    return true;
}

static int take_name(reader *r, const char *const *names, int count)
{
    hm_str word = next_word(r);
    int found = hm_find_name(names, count, word);

    if (found >= 0) {
        r->rest = hm_str_skip(r->rest, word.len);
        skip_separators(r);
    }
    return found;
}

static bool read_fraction(reader *r)
{
    int count = take_digits(&r->time.millisecond, r, 1, 3);

    for (int i = count; i < 3; i++)
        r->time.millisecond *= 10;
    while (at_digit(r))
        r->rest = hm_str_skip(r->rest, 1);
    return count > 0;
}

static bool read_clock(reader *r, int hour_digits)
{
    if (!take_digits(&r->time.hour, r, hour_digits, 2) || !take(r, ":") ||
        !take_digits(&r->time.minute, r, 2, 2))
        return false;
    if (!take(r, ":"))
        return true;
    return take_digits(&r->time.second, r, 2, 2) && (!take(r, ".") || read_fraction(r));
}

static bool read_offset(reader *r)
{
    int sign = peek(r) == '-' ? -1 : 1, hours, minutes;

    if (!take(r, "+-") || !take_digits(&hours, r, 2, 2))
        return false;
    take(r, ":");
    if (!take_digits(&minutes, r, 2, 2))
        return false;
    r->zone_minutes = sign * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

/* Years beyond 0 to 9999 have a sign and six digits, as toISOString writes them. */
static bool read_iso_year(reader *r)
{
    bool negative = peek(r) == '-';
    int digits = take(r, "+-") ? 6 : 4;

    if (!take_digits(&r->time.year, r, digits, digits) || (negative && !r->time.year))
        return false;
    r->time.year *= negative ? -1 : 1;
    return true;
}

static bool read_iso(reader *r)
{
    if (!read_iso_year(r) || (take(r, "-") && !take_digits(&r->time.month, r, 2, 2)) ||
        (take(r, "-") && !take_digits(&r->time.day, r, 2, 2)))
        return false;
    if (!take(r, "Tt "))
        return true;
    return read_clock(r, 2) && (!r->rest.len || take(r, "Zz") || read_offset(r));
}

static bool read_year(reader *r)
{
    if (!take_digits(&r->time.year, r, 1, 6))
        return false;
    if (r->time.year < 100)
        r->time.year += r->time.year < 50 ? 2000 : 1900;
    return true;
}

/* 3/10/2024 or 2024/03/10, after its first number and slash. */
static bool read_slashed_day(reader *r, int first, int first_digits)
{
    hm_civil *t = &r->time;

    if (first_digits == 4) {
        t->year = first;
        return take_digits(&t->month, r, 1, 2) && take(r, "/") && take_digits(&t->day, r, 1, 2);
    }
    t->month = first;
    return take_digits(&t->day, r, 1, 2) && take(r, "/") && read_year(r);
}

static bool read_written_day(reader *r)
{
    take_name(r, hm_weekday_names, HM_COUNT(hm_weekday_names));

    int month = take_name(r, hm_month_names, HM_COUNT(hm_month_names));
    int digits = take_digits(&r->time.day, r, 1, 4);
    if (!digits || at_digit(r))
        return false;
    if (month < 0 && take(r, "/"))
        return read_slashed_day(r, r->time.day, digits);
    skip_separators(r);
    if (month < 0)
        month = take_name(r, hm_month_names, HM_COUNT(hm_month_names));
    r->time.month = month + 1;
    return read_year(r);
}

static bool read_written_clock(reader *r)
{
    if (!read_clock(r, 1))
        return false;
    skip_separators(r);

    bool afternoon = take_word(r, "PM");
    if (!afternoon && !take_word(r, "AM"))
        return true;
    if (r->time.hour > 12)
        return false;
    r->time.hour = r->time.hour % 12 + (afternoon ? 12 : 0);
    return true;
}

static bool read_written_zone(reader *r)
{
    static const struct {
        const char *name;
        int hours;
    } zones[] = { { "GMT", 0 },  { "UTC", 0 },  { "UT", 0 },   { "Z", 0 },
                  { "EST", -5 }, { "EDT", -4 }, { "CST", -6 }, { "CDT", -5 },
                  { "MST", -7 }, { "MDT", -6 }, { "PST", -8 }, { "PDT", -7 } };

    for (size_t i = 0; i < HM_COUNT(zones); i++) {
        if (take_word(r, zones[i].name)) {
            r->zone_minutes = zones[i].hours * 60;
            break;
        }
    }
    return r->zone_minutes || !at_sign(r) || read_offset(r);
}

static bool read_written(reader *r)
{
    skip_separators(r);
    if (!read_written_day(r) || at_digit(r))
        return false;
    skip_separators(r);
    if (at_digit(r) && !read_written_clock(r))
        return false;
    skip_separators(r);
    if (!read_written_zone(r))
        return false;
    skip_separators(r);
    if (take(r, "(")) {
        hm_str_cut(&r->rest, ')');
        skip_separators(r);
    }
    return true;
}

static bool is_real(hm_civil t)
{
    bool day_end = t.hour == 24 && !t.minute && !t.second && !t.millisecond;

    return t.month >= 1 && t.month <= 12 && t.day >= 1 && t.day <= 31 && (t.hour < 24 || day_end) &&
           t.minute < 60 && t.second < 60;
}

double hm_date_parse(hm_str text)
{
    static bool (*const forms[])(reader *) = { read_iso, read_written };

    for (size_t i = 0; i < HM_COUNT(forms); i++) {
        reader r = { .rest = text, .time = { .month = 1, .day = 1 } };

        if (!forms[i](&r) || r.rest.len || !is_real(r.time))
            continue;
        int64_t ms = hm_time_days(r.time.year, r.time.month, r.time.day) * HM_DAY_MS +
                     r.time.hour * HM_HOUR_MS + (r.time.minute - r.zone_minutes) * HM_MINUTE_MS +
                     r.time.second * HM_SECOND_MS + r.time.millisecond;
        return hm_date_clip((double)ms);
    }
    return NAN;
}
