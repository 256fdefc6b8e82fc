//! F6, F7 and L7: what firing costs when many tasks sleep, and how late batching makes them.

use std::time::Duration;

use super::crowd::Crowd;
use super::names::{count, threads};
use crate::measure::{ms, secs};
use crate::peers::timers::*;
use crate::suite::metric::{CPU, LOAD, MEDIAN, P99, SWITCHES};
use crate::suite::{Case, Entrant, Role, contenders};

const WITH_SLACK: Entrant<Slack> = Entrant::new(Role::Ours, "with_slack");

struct Slack;

sleeps!(Slack, |length| tickwheel::sleep(length).with_slack(ms(100)));

pub fn cases() -> Vec<Case> {
    let busy = |workers| {
        let crowd = Crowd::new(100_000, ms(100), ms(400));
        let all = contenders![OURS, HOSTED, TOKIO => |it| crowd.sleep(it, workers)];
        Case::new(format!("F6/fire/100k/{}", threads(workers)), all).lasts(secs(1))
    };
    let light = |rate| {
        let crowd = Crowd::firing(rate);
        let all = contenders![OURS, HOSTED, UNBATCHED, TOKIO, ASYNC_IO => |it| crowd.sleep(it, 1)];
        Case::new(format!("F7/fire/{}-a-second", count(rate)), all)
            .shows(&[CPU, MEDIAN, P99, LOAD])
            .lasts(ms(700))
    };
    let crowd = Crowd::new(10_000, ms(900), ms(1100));
    let slack = contenders![WITH_SLACK, OURS, TOKIO => |it| crowd.sleep(it, 1)];
    let slack = Case::new("L7/keep-alive/10k", slack).shows(&[CPU, SWITCHES]);
    vec![
        busy(1),
        busy(2),
        light(300),
        light(3000),
        light(30_000),
        slack.lasts(secs(3)).on_demand(),
    ]
}
