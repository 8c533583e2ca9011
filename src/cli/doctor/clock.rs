//! Compares clocks with the API server's. Issued logins, a Fleet's windows and `confirmWithin` all go by the calendar.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use axum::http::{Request, header};
use k8s_openapi::jiff::fmt::rfc2822::DateTimeParser;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::client::Body;

use super::finding::{Check, Finding};
use crate::cli::cluster::{Cluster, request};

const NOTICEABLE: SignedDuration = SignedDuration::from_secs(5);
const HARMFUL: SignedDuration = SignedDuration::from_mins(1);

/// How far some clock is ahead of this machine's, at least and at most.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    least: SignedDuration,
    most: SignedDuration,
}

impl Lead {
    /// Of a clock that showed `time` at some moment of `during`, by this machine's.
    pub(super) fn of(time: Timestamp, during: RangeInclusive<Timestamp>) -> Self {
        Self { least: time.duration_since(*during.end()), most: time.duration_since(*during.start()) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct ClusterClock(Lead);

impl ClusterClock {
    pub(super) async fn read(cluster: &Cluster) -> Result<Self> {
        let (asked, version) = (Timestamp::now(), Request::get("/version").body(Body::empty())?);
        let answer = request("its version", cluster.client.send(version)).await?;
        let date = answer.headers().get(header::DATE).context("the API server's answer has no date")?;
        // The header is cut to whole seconds.
        let during = asked - SignedDuration::from_secs(1)..=Timestamp::now();
        Ok(Self(Lead::of(DateTimeParser::new().parse_timestamp(date.as_bytes())?, during)))
    }

    pub(super) fn judge_local(self) -> Finding {
        self.judge("this machine", Lead { least: SignedDuration::ZERO, most: SignedDuration::ZERO })
    }

    /// Counts only the skew that is certain, so a slow answer raises no alarm.
    pub(super) fn judge(self, subject: &str, other: Lead) -> Finding {
        let (ahead, behind) = (other.least - self.0.most, self.0.least - other.most);
        let (skew, way) = if ahead > behind { (ahead, "ahead of") } else { (behind, "behind") };
        let (check, found) = (Check::new("clock", subject), format!("{}s {way} the API server's", skew.as_secs()));
        let remedy = "synchronise the clocks of both machines, with NTP for example";
        match skew {
            _ if skew >= HARMFUL => check.failed(found, remedy),
            _ if skew >= NOTICEABLE => check.warning(found, remedy),
            _ => check.ok("agrees with the API server's"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::doctor::finding::Verdict;

    #[test]
    fn only_a_skew_that_no_delay_explains_is_reported() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let clock = ClusterClock(Lead::of(at(1000), at(0)..=at(1)));
        let judge = |time, until| clock.judge("it", Lead::of(at(time), at(10)..=at(until)));
        assert_eq!(judge(1010, 11).verdict, Verdict::Ok);
        assert_eq!(judge(1100, 110).verdict, Verdict::Ok);
        assert_eq!(
            (judge(1020, 11).verdict, &*judge(1020, 11).found),
            (Verdict::Warning, "9s ahead of the API server's")
        );
        assert_eq!((judge(900, 11).verdict, &*judge(900, 11).found), (Verdict::Failed, "109s behind the API server's"));
    }
}
