//! One time axis for all of a run's stories, without the stretches in which no loop was running.

use jiff::{SignedDuration, Timestamp};

use super::units::seconds_between;
use crate::state::Span;

/// While a loop runs, its spans follow one another more closely than this.
const LONGEST_GAP_SECONDS: f64 = 60.0;

pub struct Axis {
    /// Each unbroken stretch of work: when it began, and how far along the axis.
    stretches: Vec<(Timestamp, f64)>,
    pub seconds: f64,
}

impl Axis {
    pub fn new<'a>(spans: impl Iterator<Item = &'a Span>) -> Self {
        let mut spans: Vec<&Span> = spans.collect();
        spans.sort_by_key(|span| span.started);
        let mut axis = Self { stretches: Vec::new(), seconds: 0.0 };
        let mut reached = Timestamp::MIN;
        for span in spans {
            if seconds_between(reached, span.started) > LONGEST_GAP_SECONDS {
                axis.stretches.push((span.started, axis.seconds));
            }
            reached = reached.max(end_of(span));
            axis.seconds = axis.place(reached);
        }
        axis
    }

    /// Seconds along the axis.
    pub fn place(&self, time: Timestamp) -> f64 {
        let begun = self.stretches.partition_point(|&(start, _)| start <= time);
        let stretch = begun.checked_sub(1).and_then(|index| self.stretches.get(index));
        stretch.map_or(0.0, |&(start, offset)| offset + seconds_between(start, time))
    }
}

pub fn end_of(span: &Span) -> Timestamp {
    let length = SignedDuration::try_from_secs_f64(span.seconds).unwrap_or_default();
    span.started.checked_add(length).unwrap_or(span.started)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::page::tests::at;
    use crate::state::Activity;

    #[test]
    fn a_night_spent_halted_takes_no_room() {
        let span = |started, seconds| Span {
            activity: Activity::Ci,
            started: at(started),
            seconds,
            tokens: 0,
            cost_usd: None,
        };
        let spans = [span(40_000, 50.0), span(0, 100.0), span(20, 30.0), span(110, f64::NAN)];
        let axis = Axis::new(spans.iter());
        assert_eq!(axis.seconds, 160.0);
        assert_eq!([20, 40_000].map(|time| axis.place(at(time))), [20.0, 110.0]);
    }
}
