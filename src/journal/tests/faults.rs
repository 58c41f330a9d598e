//! The journal's invariants, with a failure or a kill at every file operation of one scenario, and
//! a power cut at every operation of each such run. No thread is involved, so every run repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;

use super::simulated_disk::{Folder, Image, SimulatedDisk};
use crate::journal::appender::{Appender, Command};
use crate::journal::reader::Reader;
use crate::journal::{Drain, Journal, JournalRecord, Seq, recover};

/// A segment is full with two records.
const BUDGET: u64 = 800;
const DIR: &str = "/journal";

#[derive(Clone, Copy, Debug)]
enum Action {
    /// A group commit of so many records.
    Append(usize),
    /// ClickHouse takes a batch of at most so many bytes.
    Store(u64),
    Trim,
    Close,
    Kill,
    PowerCut,
}

use Action::*;

#[rustfmt::skip]
const SCENARIO: &[Action] = &[
    // Rolls into new files.
    Append(1), Append(2), Append(2), Append(1),
    // Rolls into spares, the second of which keeps an old record behind the new one.
    Store(BUDGET), Append(3), Append(1),
    // A trim with records that are not stored, and a write into the segment that is then active.
    Trim, Append(1), Store(1), Trim, Append(2),
    Store(BUDGET), Append(1), Kill, Append(1), Store(1), Append(2), Store(BUDGET), Append(1),
    PowerCut, Append(1), Store(BUDGET), Close, Append(1),
];

/// What callers were told.
#[derive(Default)]
struct Ledger {
    acknowledged: BTreeMap<Seq, Bytes>,
    /// Neither acknowledged nor certainly taken back. These may come back, under their own number.
    in_doubt: BTreeSet<(Seq, Bytes)>,
    stored: Seq,
    /// A trim has reported that these are off the disk.
    erased: Seq,
}

impl Ledger {
    /// `records` must be the acknowledged ones from some point on, which leaves out none that is
    /// not stored.
    fn check(&self, records: &[JournalRecord], up_to: Seq) -> Result<(), String> {
        let seqs = Vec::from_iter(records.iter().map(|record| record.seq));
        if !seqs.is_sorted_by(|a, b| a < b) {
            return Err(format!("out of order: {seqs:?}"));
        }
        for JournalRecord { seq, payload, .. } in records {
            let is_known = match self.acknowledged.get(seq) {
                Some(acknowledged) => acknowledged == payload,
                None => self.in_doubt.contains(&(*seq, payload.clone())),
            };
            if !is_known || *seq <= self.erased {
                return Err(format!("{payload:?} came back as record {seq}"));
            }
        }
        let from = seqs
            .first()
            .map_or(Seq::MAX, |first| *first)
            .min(self.stored + 1);
        let mut due = self
            .acknowledged
            .keys()
            .filter(|seq| (from..=up_to).contains(seq));
        match due.find(|seq| !seqs.contains(seq)) {
            Some(seq) => Err(format!("record {seq} is missing from {seqs:?}")),
            None => Ok(()),
        }
    }

    fn check_recovery(&self, image: &Image) -> Result<(), String> {
        let disk = SimulatedDisk::default();
        disk.0.lock().folder = image.into();
        let mut process = Process::start(&disk).ok_or("the journal does not open")?;
        let last = process.journal.acknowledged();
        if self.acknowledged.keys().any(|seq| *seq > last) {
            return Err(format!("the numbers after {last} would be used again"));
        }
        let batch = process
            .reader
            .read(u64::MAX)
            .map_err(|why| why.to_string())?;
        self.check(&batch.records, Seq::MAX)
    }
}

/// A journal whose appender and drain are moved by hand.
struct Process {
    journal: Journal,
    appender: Appender,
    commands: mpsc::Receiver<Command>,
    reader: Reader,
}

impl Process {
    fn start(disk: &SimulatedDisk) -> Option<Self> {
        let recovered = recover::recover(Arc::new(disk.clone()), Path::new(DIR), BUDGET);
        let (shared, appender) = recovered.ok()?;
        let (sender, commands) = mpsc::channel();
        Some(Self {
            reader: Reader::new(shared.clone()),
            journal: Journal {
                shared,
                commands: sender,
            },
            appender,
            commands,
        })
    }

    /// `None` if the work waits for more than the appender, as a close does for ClickHouse.
    fn finish<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        (0..3).find_map(|_| {
            self.appender.carry_out(self.commands.try_iter());
            work.as_mut().now_or_never()
        })
    }
}

#[derive(Clone, Debug, Default)]
struct Fault {
    steps: Range<usize>,
    takes_effect: bool,
    /// The process dies at the first of the steps, and the next one finds the disk working.
    kills: bool,
}

struct Run {
    fault: Fault,
    disk: SimulatedDisk,
    process: Option<Process>,
    ledger: Ledger,
    offered: usize,
    random: fastrand::Rng,
}

impl Run {
    /// Returns how many file operations there were.
    fn through_scenario(fault: Fault) -> usize {
        let disk = SimulatedDisk::default();
        disk.0.lock().failing = fault.steps.clone();
        disk.0.lock().failures_take_effect = fault.takes_effect;
        let mut run = Self {
            random: fastrand::Rng::with_seed(fault.steps.start as u64),
            fault,
            disk,
            process: None,
            ledger: Ledger::default(),
            offered: 0,
        };
        for (at, action) in SCENARIO.iter().enumerate() {
            if let Err(why) = run.act(*action) {
                panic!("{why}, in action {at} ({action:?}) with {:?}", run.fault);
            }
        }
        let steps = run.disk.0.lock().steps;
        // A disk that works again takes writes again, without a restart.
        run.disk.0.lock().failing = 0..0;
        let before = run.ledger.acknowledged.len();
        for action in [Store(BUDGET), Append(1)] {
            run.act(action).unwrap();
        }
        assert_eq!(run.ledger.acknowledged.len(), before + 1, "{:?}", run.fault);
        steps
    }

    fn act(&mut self, action: Action) -> Result<(), String> {
        self.disk.0.lock().history = Some(Vec::new());
        let process = self.process.take().or_else(|| Process::start(&self.disk));
        if let Some(mut process) = process {
            match action {
                Append(count) => self.append(&mut process, count)?,
                Store(bytes) => self.store(&mut process, bytes)?,
                Trim => self.trim(&mut process)?,
                Close => {
                    let journal = process.journal.clone();
                    process.finish(journal.close(Duration::from_secs(60)));
                }
                Kill => {}
                PowerCut => {
                    self.check_power_cuts()?;
                    let folder = &mut self.disk.0.lock().folder;
                    *folder = (&folder.after_power_cut(|| self.random.bool())).into();
                }
            }
            self.process = matches!(action, Append(_) | Store(_) | Trim).then_some(process);
        }
        self.check_power_cuts()?;
        let mut machine = self.disk.0.lock();
        if self.fault.kills && machine.failing.contains(&machine.steps) {
            (machine.failing, self.process) = (0..0, None);
        }
        Ok(())
    }

    fn append(&mut self, process: &mut Process, count: usize) -> Result<(), String> {
        let (mut group, mut receipts) = (Vec::new(), Vec::new());
        for seq in (process.journal.acknowledged() + 1..).take(count) {
            self.offered += 1;
            let payload = Bytes::from(format!("<{:04}>", self.offered));
            receipts.push(process.journal.append(vec![payload.clone()]));
            self.ledger.in_doubt.insert((seq, payload.clone()));
            group.push((seq, payload));
        }
        let outcomes = Vec::from_iter(receipts.into_iter().map(|it| process.finish(it).unwrap()));
        self.check_power_cuts()?;
        for ((seq, payload), outcome) in group.into_iter().zip(outcomes) {
            if let Ok(given) = outcome {
                assert_eq!(given, seq);
                assert_eq!(self.ledger.acknowledged.insert(seq, payload), None);
            } else if self.fault.steps.len() == 1 {
                // The disk let the journal take it back.
                self.ledger.in_doubt.remove(&(seq, payload));
            }
        }
        Ok(())
    }

    fn store(&mut self, process: &mut Process, bytes: u64) -> Result<(), String> {
        let mut reader = process.reader.clone();
        let Ok(batch) = reader.read(bytes) else {
            return Ok(());
        };
        let seq = reader.position;
        process.reader = reader;
        self.ledger.check(&batch.records, seq)?;
        self.check_power_cuts()?;
        self.ledger.stored = self.ledger.stored.max(seq);
        Drain::new(process.journal.clone()).mark_stored(seq, None);
        Ok(())
    }

    fn trim(&mut self, process: &mut Process) -> Result<(), String> {
        let journal = process.journal.clone();
        let trimmed = process.finish(journal.trim()).unwrap();
        self.check_power_cuts()?;
        if trimmed.is_ok() {
            self.ledger.erased = journal.shared.state().segments[0].first_seq - 1;
        }
        Ok(())
    }

    /// Cuts the power after each operation since the last call, and now.
    fn check_power_cuts(&mut self) -> Result<(), String> {
        let mut machine = self.disk.0.lock();
        let mut moments: Vec<Folder> = machine.history.replace(Vec::new()).unwrap_or_default();
        moments.push(machine.folder.clone());
        if machine.steps < self.fault.steps.start {
            // The run without a fault covers these.
            return Ok(());
        }
        let tries = if self.fault.steps.is_empty() { 64 } else { 1 };
        let mut images = BTreeSet::new();
        for folder in moments {
            images.insert(folder.after_power_cut(|| false));
            images.insert(folder.after_power_cut(|| true));
            for _ in 0..tries {
                images.insert(folder.after_power_cut(|| self.random.bool()));
            }
        }
        let check = |image| self.ledger.check_recovery(image);
        images.iter().try_for_each(check)
    }
}

fn at_every_step(fault: impl Fn(usize) -> Fault) {
    // A close needs a timer, which never fires here.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _context = runtime.enter();
    for step in 0..Run::through_scenario(Fault::default()) {
        Run::through_scenario(fault(step));
    }
}

#[test]
fn one_failure_at_any_step_and_a_power_cut_at_any_later_one_lose_nothing() {
    at_every_step(|step| Fault {
        steps: step..step + 1,
        ..Fault::default()
    });
}

#[test]
fn nor_do_failures_in_a_row_that_took_effect_all_the_same() {
    at_every_step(|step| Fault {
        steps: step..step + 1 + step % 4,
        takes_effect: true,
        kills: false,
    });
}

#[test]
fn nor_does_a_kill_at_any_step() {
    at_every_step(|step| Fault {
        steps: step..usize::MAX,
        takes_effect: false,
        kills: true,
    });
}
