//! On the paused clock any program is repeatable, so answers are compared with their exact times.
//!
//! The libraries may order timers with equal deadlines differently, so delays come from a range so
//! wide that deadlines do not coincide. There are no sockets: tokio's clock runs ahead of real I/O.
//! Stalls have a task of their own, because within the very poll that moves the clock the libraries
//! differ by design: our timers are already due, and tokio's are not.

use super::program::{Answer, Clock, Program, World, any_timer, seeds};
use crate::{
    library::{Library, Timer},
    runtimes::{Route, paused},
    support::*,
    under_tokio::run,
};
use tickwheel::Duration;

struct Generator {
    random: fastrand::Rng,
    routes: Vec<Route>,
    tasks: Vec<Program>,
    /// Programs with stalls have no yields. Our timeout lets an overdue future that has yielded be
    /// polled once more, and tokio's does not.
    stalls: u32,
}

impl Generator {
    fn delay(&mut self) -> Duration {
        ms(self.random.u64(1..10_000_000))
    }

    fn several(&mut self, depth: u32) -> Vec<Program> {
        (0..self.random.u32(2..4))
            .map(|_| self.program(depth))
            .collect()
    }

    fn program(&mut self, depth: u32) -> Program {
        let (timer, delay) = (any_timer(&mut self.random), self.delay());
        let Some(depth) = depth.checked_sub(1) else {
            return match self.random.u32(..12) {
                0 => Program::Never,
                1 if self.stalls == 0 => Program::Yield,
                2 if self.stalls == 0 => Program::Spend(self.random.u32(..200)),
                3..6 => self.receive(),
                _ => Program::Wait(timer, delay),
            };
        };
        match self.random.u32(..9) {
            0 | 1 => Program::Timeout(self.program(depth).into(), delay),
            2 => Program::Select(self.program(depth).into(), timer, delay),
            3 => Program::Race([self.program(depth), self.program(depth)].into()),
            4 => Program::Sequence(self.several(depth)),
            5 => Program::Join(self.several(depth)),
            6 => Program::Unordered(self.several(depth)),
            7 => Program::Spawn(self.program(depth).into()),
            _ => self.program(0),
        }
    }

    /// Also adds the task that sends.
    fn receive(&mut self) -> Program {
        let route = self.routes.len();
        self.routes.push(Route::Relays(self.random.usize(..3)));
        let before = self.program(0);
        self.add_task(Program::Sequence(vec![before, Program::Send(route)]));
        Program::Receive(route)
    }

    /// A timeout makes sure that the task ends.
    fn add_task(&mut self, program: Program) {
        let limit = YEAR + self.delay();
        self.tasks.push(Program::Spawn(
            Program::Timeout(program.into(), limit).into(),
        ));
    }
}

fn generate(seed: u64) -> (Program, Vec<Route>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let stalls = random.u32(..3);
    let mut generator = Generator {
        random,
        routes: Vec::new(),
        tasks: Vec::new(),
        stalls,
    };
    for _ in 0..2 {
        let program = generator.program(3);
        generator.add_task(program);
    }
    let stalls = (0..stalls).flat_map(|_| {
        let [wait, length] = [(); 2].map(|()| generator.delay());
        [Program::Wait(Timer::Sleep, wait), Program::Stall(length)]
    });
    let stalls = Program::Sequence(stalls.collect());
    generator.add_task(stalls);
    (Program::Join(generator.tasks), generator.routes)
}

fn answer(library: Library, program: &Program, routes: &[Route]) -> Answer {
    run(&paused(), async {
        let clock = Clock::Paused(tokio::time::Instant::now().into());
        World::new(library, clock, routes)
            .run(program.clone())
            .await
    })
}

#[test]
fn answers_and_their_times_are_the_same() {
    for seed in seeds(300) {
        let (program, routes) = generate(seed);
        assert_eq!(
            answer(Library::Tickwheel, &program, &routes),
            answer(Library::Tokio, &program, &routes),
            "seed {seed}: {program:?} over {routes:?}"
        );
    }
}
