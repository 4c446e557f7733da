//! A sender's plans for the fields of a channel, which it keeps while no rank's blocks change.
//!
//! A step with a field starts with one small reduction over the senders, which finds out whether any
//! blocks have changed. A rank that has saved nothing under a name takes part too, since the name may
//! be a field of which it has no block. A step with no such value has no collective.

use super::outlets::Outlets;
use super::pieces::Carriage;
use super::route::Route;
use super::slabs::{Cuts, Slab};
use crate::comm::collective::gather;
use crate::comm::link::Link;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::field::{Decomposition, Placement};
use crate::stall::streams::StreamEnd;
use crate::value::{FieldRef, Grid, Region, Writer};
use std::collections::BTreeMap;

/// The bits that a rank gives the reduction, for each of the channel's names.
const SENT_AS_FIELD: u8 = 1;
const NOT_SENT_AS_FIELD: u8 = 2;
const SAVED: u8 = 4;
const CHANGED: u8 = 8;

/// The fields of one step, by the indices of their names.
pub type Fields<'a> = BTreeMap<usize, &'a FieldRef<'a>>;

pub struct FieldPlans {
    route: Route,
    names: &'static [&'static str],
    /// A link in a communicator of the senders that nothing else uses, unless there is only one sender.
    senders: Option<Link>,
    plans: BTreeMap<usize, Plan>,
}

struct Plan {
    /// The id of the decomposition that it is for.
    id: u128,
    /// For each receiver that needs cells of this rank: each block, with those cells.
    parts: Vec<(usize, Vec<(Placement, Region)>)>,
    /// The encoded slabs that this rank has yet to tell its partners of, by their ranks.
    news: BTreeMap<usize, Vec<u8>>,
}

impl FieldPlans {
    pub fn new(route: Route, names: &'static [&'static str], senders: Option<Link>) -> Self {
        Self { route, names, senders, plans: BTreeMap::new() }
    }

    /// Brings the plans for `fields` up to date. It is collective, and has the same outcome on every sender.
    pub fn update(&mut self, fields: &Fields, end: &'static StreamEnd) -> Outcome {
        let mut flags = vec![NOT_SENT_AS_FIELD; self.names.len()];
        for (&name, field) in fields {
            let last = Decomposition::last(field).map(|last| last.id);
            let holds = self.plans.get(&name).is_some_and(|plan| Some(plan.id) == last);
            let saved = if field.grid.is_some() { SAVED } else { 0 };
            flags[name] = SENT_AS_FIELD | saved | if holds { 0 } else { CHANGED };
        }
        if let Some(senders) = self.senders {
            flags = self.agree(senders, flags, fields, end)?;
        }
        for (&name, field) in fields.iter().filter(|(name, _)| flags[**name] & CHANGED != 0) {
            self.plans.remove(&name);
            if flags[name] & SAVED == 0 {
                bail!("nothing has been saved as `{}`", field.name);
            }
            self.plans.insert(name, Plan::new(field, &self.route)?);
        }
        Ok(())
    }

    /// Returns the union of all senders' `flags`, once they are known to send the same fields.
    fn agree(
        &self,
        senders: Link,
        mut flags: Vec<u8>,
        fields: &Fields,
        end: &'static StreamEnd,
    ) -> Outcome<Vec<u8>> {
        let describe = || {
            let field = fields.values().next().expect("a step without fields has no agreement");
            let (rank, name) = (status::rank(), field.name);
            match field.grid {
                Some(_) => format!("`{name}` is a field on rank {rank}"),
                None => format!("nothing has been saved as `{name}` on rank {rank}"),
            }
        };
        let step = end.next_step();
        flags.extend([step, !step].map(u64::to_le_bytes).as_flattened());
        let all = end.agree(senders, &flags, describe);
        let names = self.names.len();
        if all[names..] != flags[names..] {
            let steps = gather(&[step]);
            let other = steps.iter().position(|&theirs| theirs != steps[0]).unwrap_or_default();
            let name = fields.values().next().map_or("", |field| field.name);
            bail!(
                "every rank must send the field `{name}` in the same step, but rank 0 is at step {} and rank {other} at step {}",
                steps[0],
                steps[other]
            );
        }
        let both = SENT_AS_FIELD | NOT_SENT_AS_FIELD;
        match (0..names).find(|&name| all[name] & both == both) {
            Some(name) => Err(disagreement(self.names[name], &gather(&[flags[name]]))),
            None => Ok(all),
        }
    }

    /// The encoded slab of the field `name` for `receiver`. It is empty unless this rank has news for it.
    pub fn news(&self, name: usize, receiver: usize) -> &[u8] {
        self.plans[&name].news.get(&receiver).map_or(&[], Vec::as_slice)
    }

    /// Adds the cells of `fields` to what `outlets` sends.
    pub fn push(&self, fields: &Fields, outlets: &mut Outlets) {
        for (name, field) in fields {
            for (receiver, parts) in &self.plans[name].parts {
                let cells = parts.iter().map(|(block, region)| block.cells(field, region));
                outlets.push(*receiver, cells, Carriage::OF_FIELDS);
            }
        }
    }

    /// Notes that a step with these `fields` has been sent.
    pub fn forget_news(&mut self, fields: &Fields) {
        let sent = self.plans.iter_mut().filter(|(name, _)| fields.contains_key(name));
        sent.for_each(|(_, plan)| plan.news.clear());
    }
}

/// Names two ranks of which only one sends `name` as a field. `flags` are those of every rank.
fn disagreement(name: &str, flags: &[u8]) -> Failure {
    let first = |bit: u8| flags.iter().position(|flags| flags & bit != 0);
    let [sent, other] =
        [SENT_AS_FIELD, NOT_SENT_AS_FIELD].map(|bit| first(bit).unwrap_or_default());
    Failure::new(match first(SAVED) {
        Some(rank) => {
            format!("`{name}` is a field on rank {rank}, but rank {other} does not send it as one")
        }
        None => format!("nothing has been saved as `{name}` on rank {sent}"),
    })
}

impl Plan {
    /// This is collective over the senders.
    #[cold]
    fn new(field: &FieldRef, route: &Route) -> Outcome<Self> {
        let all = Decomposition::of(field)?;
        all.require(field.name, &all.whole)?;
        let Some(element_type) = all.element_type else {
            bail!("the field `{}` was saved without the type of its elements", field.name);
        };
        let rank = status::rank() as usize;
        let cuts = Cuts::new(all.whole, &all.blocks, route);

        let own = cuts.parts(all.blocks_of(rank), 0..route.receivers.len()).into_iter();
        let owned = |(block, region): (&Placement, Region)| (*block, region);
        let parts = own.map(|(receiver, parts)| (receiver, parts.into_iter().map(owned).collect()));

        let mut told = route.receivers_of(rank);
        if route.senders_of(told.start).start != rank {
            told = 0..0;
        }
        let mut theirs = cuts.parts(&all.blocks, told.clone());
        let news = told.map(|receiver| {
            let parts = theirs.remove(&receiver).unwrap_or_default();
            let mut writer = Writer::default();
            writer.put(&Slab {
                element_type,
                grid: Grid { whole: Some(all.whole), ..all.grid.clone() },
                region: cuts.slab(receiver),
                parts: parts.into_iter().map(|(block, region)| (block.rank, region)).collect(),
            });
            (receiver, writer.bytes)
        });
        Ok(Self { id: all.id, parts: parts.collect(), news: news.collect() })
    }
}
