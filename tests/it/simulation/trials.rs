//! Running many independent trials, as many as the environment asks for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Mutex;
use std::{env, thread};

/// The value of an environment variable, which must parse if it is set.
pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    let value = env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} cannot be `{value}`")))
}

/// Runs `trial` for each case, on every core. The results come in no particular order.
pub fn each<C: Send, T: Send>(cases: Vec<C>, trial: impl Fn(C) -> T + Sync) -> Vec<T> {
    let (cases, results) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(result) = next().map(&trial) {
                    results.lock().unwrap().push(result);
                }
            });
        }
    });
    results.into_inner().unwrap()
}

/// Turns a failed assertion into its message, so that the other trials still run.
pub fn attempt<T>(trial: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(trial)).map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic.downcast_ref::<&str>().unwrap_or(&"a panic").to_string(),
    })
}
