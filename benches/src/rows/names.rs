//! The parts of the cases' names.

pub fn count(number: usize) -> String {
    match number {
        1_000_000.. => format!("{}M", number / 1_000_000),
        1000.. => format!("{}k", number / 1000),
        _ => number.to_string(),
    }
}

pub fn threads(workers: usize) -> String {
    match workers {
        1 => "1-thread".into(),
        _ => format!("{workers}-workers"),
    }
}
