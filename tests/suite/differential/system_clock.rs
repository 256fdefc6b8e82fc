//! On the system clock, programs are built so that their answers cannot depend on the machine's speed.
//!
//! Every reply is sent before the first deadline, or else the run is repeated with more time. Each
//! timer is later than all those inside it. So whatever can finish at all finishes in time, however
//! long the runtime is held up, and only what waits for `Never` times out.

use super::program::{Answer, Clock, Program, World, any_timer, seeds};
use crate::{library::Library, runtimes::*, support::*};
use tickwheel::{Duration, Instant};

/// What the runtime does once the replies have been sent.
#[derive(Clone, Copy, Debug)]
enum Load {
    Idle,
    Stall,
    Burst,
}

#[derive(Clone, Debug)]
struct Case {
    program: Program,
    routes: Vec<Route>,
    load: Load,
    eager: bool,
    last_delay: Duration,
}

struct Generator {
    random: fastrand::Rng,
    routes: Vec<Route>,
    last_delay: Duration,
    eager: bool,
    /// Whether the timers of the present step may be made after their deadlines. Ours are then due
    /// at once by design, where tokio's may wait for its poller, so such steps read only channels.
    may_start_late: bool,
    /// Whether the present step is in a `FuturesUnordered`, which polls only what has been woken. The
    /// driver's thread can be preempted before it wakes a timer, so no answer here depends on one.
    in_set: bool,
}

impl Generator {
    fn later_delay(&mut self) -> Duration {
        self.last_delay += us(self.random.u64(1..1500));
        self.last_delay
    }

    fn several(&mut self, depth: u32) -> Vec<Program> {
        (0..self.random.u32(1..4))
            .map(|_| self.program(depth))
            .collect()
    }

    /// Programs that their combinator may not reach in its first poll.
    fn several_late(&mut self, depth: u32) -> Vec<Program> {
        let outside = std::mem::replace(&mut self.may_start_late, !self.eager);
        let programs = self.several(depth);
        self.may_start_late = outside;
        programs
    }

    fn program(&mut self, depth: u32) -> Program {
        let timer = any_timer(&mut self.random);
        let Some(depth) = depth.checked_sub(1) else {
            let route = match self.random.u32(..8) {
                0..3 if self.in_set => Route::Channel,
                0 => return Program::Never,
                1 | 2 => return Program::Wait(timer, self.later_delay()),
                _ if self.may_start_late => Route::Channel,
                3 => Route::Channel,
                4 => Route::Relays(1),
                _ => Route::Socket,
            };
            self.routes.push(route);
            return Program::Receive(self.routes.len() - 1);
        };
        match self.random.u32(..7) {
            0 | 1 => Program::Timeout(self.program(depth).into(), self.later_delay()),
            2 | 3 => Program::Select(self.program(depth).into(), timer, self.later_delay()),
            4 => Program::Sequence([vec![self.program(depth)], self.several_late(depth)].concat()),
            5 => Program::Join(self.several(depth)),
            _ => {
                let outside = std::mem::replace(&mut self.in_set, true);
                let parts = self.several_late(depth);
                self.in_set = outside;
                Program::Unordered(parts)
            }
        }
    }
}

fn generate(seed: u64) -> Case {
    let mut random = fastrand::Rng::with_seed(seed);
    let eager = random.bool();
    let mut generator = Generator {
        random,
        routes: Vec::new(),
        last_delay: Duration::ZERO,
        eager,
        may_start_late: false,
        in_set: false,
    };
    let program = Program::Timeout(generator.program(3).into(), generator.later_delay());
    let load = [Load::Idle, Load::Stall, Load::Burst][generator.random.usize(..3)];
    Case {
        program,
        routes: generator.routes,
        load,
        eager,
        last_delay: generator.last_delay,
    }
}

/// Gives `None` if the replies could not be sent within `time`.
async fn answer(library: Library, case: Case, time: Duration) -> Option<Answer> {
    let origin = Instant::now() + time;
    let world = World::new(
        library,
        Clock::System {
            origin,
            eager: case.eager,
        },
        &case.routes,
    );
    let program = world.run(case.program);
    let sender = tokio::spawn(async move {
        (0..case.routes.len()).for_each(|route| world.send(route));
        let in_time = Instant::now() < origin;
        match case.load {
            Load::Idle => {}
            Load::Stall => stall_past(origin + case.last_delay),
            Load::Burst => burst_past(origin + case.last_delay),
        }
        in_time
    });
    let answer = program.await;
    sender.await.unwrap().then_some(answer)
}

#[test]
fn answers_are_the_same() {
    let setups = Vec::from_iter(Setup::all().filter(|setup| setup.is_sequential()));
    on_threads(setups.len(), |number| {
        let setup = setups[number];
        for seed in seeds(120).skip(number).step_by(setups.len()) {
            let case = generate(seed);
            let [ours, tokios] = [Library::Tickwheel, Library::Tokio].map(|library| {
                with_enough_time(ms(10), |time| {
                    setup.run(answer(library, case.clone(), time))
                })
            });
            assert_eq!(ours, tokios, "seed {seed} in {setup:?}: {case:?}");
        }
    });
}
