//! The values that options take.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    Kernel,
    Call,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    Cold,
    Warm,
}

#[derive(Clone)]
pub enum Devices {
    All,
    Listed(Vec<usize>),
}

#[derive(Clone)]
pub struct Words(pub Vec<String>);

impl std::fmt::Display for Devices {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Devices::All => out.write_str("all"),
            Devices::Listed(numbers) => {
                out.write_str(&numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
            }
        }
    }
}

pub fn pair<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().parse().map_err(|error| format!("`{value}`: {error}"))?))
}

pub fn words(text: &str) -> Result<Words, &'static str> {
    shlex::split(text).map(Words).ok_or("a quote is never closed")
}

pub fn devices(text: &str) -> Result<Devices, &'static str> {
    if text == "all" {
        return Ok(Devices::All);
    }
    let numbers: Result<Vec<usize>, _> = text.split(',').map(|number| number.trim().parse()).collect();
    let numbers = numbers.map_err(|_| "write `all`, or numbers with commas between them")?;
    let has_repeat = numbers.iter().enumerate().any(|(at, number)| numbers[..at].contains(number));
    if has_repeat { Err("a device is listed twice") } else { Ok(Devices::Listed(numbers)) }
}

/// `8G` is 8 GiB, as for Slurm.
pub fn memory(text: &str) -> Result<u64, String> {
    match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(bytes) if bytes >= 64 << 20 => Ok(bytes),
        _ => Err("write at least 64M, as in 512M or 8G".to_owned()),
    }
}

/// The next moment at which the local clock shows `text`.
pub fn clock_time(text: &str) -> Result<SystemTime, String> {
    let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| jiff::civil::Time::strptime(format, text).ok());
    let (time, now) = (time.ok_or("write a time of day, as in 07:00 or 23:30")?, jiff::ZonedDateTime::now());
    let day = if time > now.time() { Ok(now.date()) } else { now.date().tomorrow() };
    let moment = day.and_then(|day| day.to_datetime(time).to_zoned_datetime(now.time_zone().clone()));
    moment.and_then(|moment| moment.timestamp().try_into()).map_err(|error| error.to_string())
}

/// A bare number is in seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string())?,
    };
    if parsed.is_zero() || parsed.as_secs() > 1 << 30 {
        Err("it must be above zero and under 30 years".to_owned())
    } else {
        Ok(parsed)
    }
}
