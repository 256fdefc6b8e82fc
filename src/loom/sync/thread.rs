//! Threads that [`world`] knows of, and their locals.

use super::AtomicBool;
use crate::{
    clock::{self, NEVER},
    loom::world::{self, Event},
};
use std::{
    any::Any,
    cell::{Cell, OnceCell, RefCell},
    io, mem, ptr,
    rc::Rc,
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Release},
    },
    time::Duration,
};

pub(crate) use loom::thread::yield_now;

loom::thread_local!(static CURRENT: OnceCell<Rc<Running>> = OnceCell::new());

struct Running {
    thread: Thread,
    locals: RefCell<Vec<Local>>,
}

struct Local {
    key: *const (),
    has_destructor: bool,
    /// `None` once its destructor has begun.
    value: Option<Rc<dyn Any>>,
}

fn running() -> Rc<Running> {
    CURRENT.with(|current| current.get().expect("a model's thread").clone())
}

fn run<T>(thread: Thread, body: impl FnOnce() -> T) -> T {
    let locals = RefCell::default();
    let this = Rc::new(Running { thread, locals });
    CURRENT.with(|current| _ = current.set(this.clone()));
    let result = body();
    // As in std, and not in loom: one at a time, and those with no destructor stay readable.
    let next = || {
        let mut locals = this.locals.borrow_mut();
        let mortal = locals.iter_mut().filter(|local| local.has_destructor);
        mortal.rev().find_map(|local| local.value.take())
    };
    while next().is_some() {}
    result
}

/// The ends of all the threads that a run has started.
#[derive(Default)]
struct Ends(RefCell<Vec<Event>>);

fn ends() -> &'static RefCell<Vec<Event>> {
    &world::global::<Ends>(0).0
}

/// Runs the first thread, and waits for all the others.
pub(crate) fn run_as_main(model: impl FnOnce()) {
    world::count_threads(1);
    run(Thread::new(), model);
    let next = || ends().borrow_mut().pop();
    while let Some(end) = next() {
        end.wait(NEVER);
    }
}

pub(crate) struct JoinHandle<T>(loom::thread::JoinHandle<T>, Event, Thread);

impl<T> JoinHandle<T> {
    pub(crate) fn thread(&self) -> &Thread {
        &self.2
    }

    pub(crate) fn join(self) -> std::thread::Result<T> {
        self.1.wait(NEVER);
        self.0.join()
    }
}

pub(crate) fn spawn<T: 'static>(body: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    let end = Event::never();
    ends().borrow_mut().push(end);
    world::count_threads(1);
    let thread = Thread::new();
    let own = thread.clone();
    let handle = loom::thread::spawn(move || {
        let result = run(own, body);
        end.set(0);
        world::count_threads(-1);
        result
    });
    JoinHandle(handle, end, thread)
}

pub(crate) struct Builder;

impl Builder {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn name(self, _: String) -> Self {
        self
    }

    pub(crate) fn spawn(self, body: impl FnOnce() + 'static) -> io::Result<JoinHandle<()>> {
        Ok(spawn(body))
    }
}

#[derive(Clone)]
pub(crate) struct Thread {
    token: Arc<AtomicBool>,
    unparked: Event,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ThreadId(Event);

impl Thread {
    fn new() -> Self {
        Self {
            token: Arc::default(),
            unparked: Event::never(),
        }
    }

    pub(crate) fn id(&self) -> ThreadId {
        ThreadId(self.unparked)
    }

    pub(crate) fn unpark(&self) {
        self.token.swap(true, Release);
        self.unparked.set(0);
    }
}

pub(crate) fn current() -> Thread {
    running().thread.clone()
}

pub(crate) fn park_timeout(timeout: Duration) {
    let thread = current();
    if !thread.token.swap(false, Acquire) {
        thread.unparked.set(NEVER);
        thread.unparked.wait(after(timeout));
        thread.token.swap(false, Acquire);
    }
}

pub(crate) fn sleep(duration: Duration) {
    Event::never().wait(after(duration));
}

pub(crate) fn after(duration: Duration) -> u64 {
    world::now().saturating_add(clock::nanos(duration))
}

pub(crate) struct LocalKey<T>(pub(crate) fn() -> T);

impl<T: 'static> LocalKey<T> {
    pub(crate) fn try_with<R>(&'static self, f: impl FnOnce(&T) -> R) -> Result<R, ()> {
        let (key, this) = (ptr::from_ref(self).cast(), running());
        let mut locals = this.locals.borrow_mut();
        let index = locals.iter().position(|local| local.key == key);
        let index = index.unwrap_or_else(|| {
            locals.push(Local {
                key,
                has_destructor: mem::needs_drop::<T>(),
                value: Some(Rc::new(self.0())),
            });
            locals.len() - 1
        });
        let value = locals[index].value.clone().ok_or(())?;
        drop(locals);
        Ok(f(value.downcast_ref().expect("a key has one type")))
    }

    pub(crate) fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
        self.try_with(f).expect("the local has not been destroyed")
    }
}

impl<T: Copy + 'static> LocalKey<Cell<T>> {
    pub(crate) fn get(&'static self) -> T {
        self.with(Cell::get)
    }

    pub(crate) fn set(&'static self, value: T) {
        self.with(|cell| cell.set(value));
    }
}

macro_rules! local {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $init:expr);+ $(;)?) => {$(
        $(#[$attribute])*
        static $name: $crate::util::sync::thread::LocalKey<$type> =
            $crate::util::sync::thread::LocalKey(|| $init);
    )+};
}

pub(crate) use local;
