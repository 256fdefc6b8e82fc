//! Times, rates and counts as people type them.

use std::ops::RangeInclusive;
use std::time::Duration;

use fundu::TimeUnit::{Day, Hour, MicroSecond, MilliSecond, Minute, NanoSecond, Second};
use fundu::{CustomDurationParser, CustomTimeUnit, Multiplier, ParseError};

/// Reading the clock and recording a tick take about this long.
const SHORTEST_PERIOD: Duration = Duration::from_nanos(100);
pub const LONGEST_RUN: Duration = Duration::from_secs(365 * 24 * 3600);

const TIME_UNITS: &[CustomTimeUnit] = &[
    CustomTimeUnit::with_default(NanoSecond, &["ns", "nsec", "nanosecond", "nanoseconds"]),
    // The micro sign and the Greek letter look alike, and keyboards give either.
    CustomTimeUnit::with_default(
        MicroSecond,
        &[
            "us",
            "\u{b5}s",
            "\u{3bc}s",
            "usec",
            "microsecond",
            "microseconds",
        ],
    ),
    CustomTimeUnit::with_default(MilliSecond, &["ms", "msec", "millisecond", "milliseconds"]),
    CustomTimeUnit::with_default(Second, &["s", "sec", "secs", "second", "seconds"]),
    CustomTimeUnit::with_default(Minute, &["m", "min", "mins", "minute", "minutes"]),
    CustomTimeUnit::with_default(Hour, &["h", "hr", "hour", "hours"]),
    CustomTimeUnit::with_default(Day, &["d", "day", "days"]),
];
const RATE_UNITS: &[CustomTimeUnit] = &[
    power_of_ten(-3, &["mHz"]),
    power_of_ten(0, &["Hz", "hz", "HZ", "/s"]),
    power_of_ten(3, &["k", "K", "kHz", "khz", "KHz", "Khz", "KHZ"]),
    power_of_ten(6, &["M", "MHz", "mhz", "Mhz", "MHZ"]),
    power_of_ten(9, &["G", "GHz", "ghz"]),
];
const COUNT_UNITS: &[CustomTimeUnit] =
    &[power_of_ten(3, &["k", "K"]), power_of_ten(6, &["M", "m"])];

/// A unit for plain numbers, which are read as that many seconds: exact to nine decimals.
const fn power_of_ten(exponent: i16, names: &'static [&'static str]) -> CustomTimeUnit<'static> {
    CustomTimeUnit::new(Second, names, Some(Multiplier(1, exponent)))
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let expected = "a time such as 100us, 1.5ms, 2s or 10min";
    match quantity(&text.to_lowercase(), TIME_UNITS, expected)? {
        Duration::ZERO => Err("must be more than zero".into()),
        time if time > LONGEST_RUN => Err("must be at most a year".into()),
        time => Ok(time),
    }
}

pub fn period(text: &str) -> Result<Duration, String> {
    let period = duration(text)?;
    if !text.trim_end().ends_with(char::is_alphabetic) {
        return Err("needs a unit, as in 100us, 1.5ms or 2s".into());
    }
    if period < SHORTEST_PERIOD {
        return Err(format!("must be at least {SHORTEST_PERIOD:?}"));
    }
    Ok(period)
}

/// Reads a rate, and gives its period to the nearest nanosecond.
pub fn period_of_rate(text: &str) -> Result<Duration, String> {
    let hertz = quantity(text, RATE_UNITS, "a rate such as 0.5, 10000, 10k or 1MHz")?;
    if hertz.is_zero() {
        return Err("must be more than zero".into());
    }
    match Duration::from_secs_f64(hertz.as_secs_f64().recip()) {
        period if period < SHORTEST_PERIOD => Err("must be at most 10MHz".into()),
        period => Ok(period),
    }
}

pub fn count(text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    let expected = format!("a whole number from {} to {}", range.start(), range.end());
    let number = quantity(text, COUNT_UNITS, &expected)?;
    u32::try_from(number.as_secs())
        .ok()
        .filter(|count| number.subsec_nanos() == 0 && range.contains(count))
        .ok_or(format!("expected {expected}"))
}

fn quantity(text: &str, units: &[CustomTimeUnit], expected: &str) -> Result<Duration, String> {
    if text.contains(',') {
        return Err("a comma is ambiguous: write 10_000 or 0.5".into());
    }
    CustomDurationParser::builder()
        .time_units(units)
        .allow_time_unit_delimiter()
        .disable_infinity()
        .build()
        .parse(&text.trim().replace('_', ""))
        .and_then(|value| Ok(value.try_into()?))
        .map_err(|error| match error {
            ParseError::NegativeNumber => "must not be negative".into(),
            _ => format!("expected {expected}"),
        })
}
