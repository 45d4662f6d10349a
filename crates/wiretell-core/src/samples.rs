use rayon::prelude::*;

use crate::{Extractor, Observation, Observed, Result, Row, View};

/// Samples without their labels.
#[derive(Clone)]
pub struct Samples<'a> {
    pub(crate) observation: &'a Observation<'a>,
    pub(crate) indices: Vec<usize>,
}

impl Samples<'_> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// Applies `function` to each sample, in parallel.
    pub fn map<T: Send>(&self, function: impl Fn(&Observed) -> T + Sync) -> Result<Vec<T>> {
        self.map_in_batches(1, function, |batch, done| done.append(batch))
    }

    /// Applies `prepare` to each sample, and `finish` to batches of up to `size` of those, in parallel. `finish` adds one
    /// result for each. A thread holds one batch at a time, and the batches are the same on any number of threads.
    pub fn map_in_batches<P, T: Send>(
        &self,
        size: usize,
        prepare: impl Fn(&Observed) -> P + Sync,
        finish: impl Fn(&mut Vec<P>, &mut Vec<T>) + Sync,
    ) -> Result<Vec<T>> {
        let recording = |&(index, _): &(usize, usize)| self.observation.dataset().samples[index].recording;
        let mut wanted: Vec<(usize, usize)> = self.indices.iter().copied().zip(0..).collect();
        wanted.sort_unstable();
        // A recording is defended from its start, so it stays with one thread.
        let mut taken = 0;
        let shares: Vec<&[(usize, usize)]> = (wanted.chunk_by(|a, b| {
            taken += 1;
            let goes_on = taken < size || recording(a) == recording(b);
            taken *= usize::from(goes_on);
            goes_on
        }))
        .collect();
        let work = |share: &[(usize, usize)]| {
            let (mut batch, mut done) = (Vec::new(), Vec::with_capacity(share.len()));
            for wanted in share.chunk_by(|a, b| recording(a) == recording(b)) {
                let mut left = wanted.iter().peekable();
                self.observation.visit(recording(&wanted[0]), &mut |index, observed| {
                    while left.next_if(|next| next.0 == index).is_some() {
                        batch.push(prepare(observed));
                        if batch.len() == size || done.len() + batch.len() == share.len() {
                            finish(&mut batch, &mut done);
                            batch.clear();
                        }
                    }
                })?;
            }
            Ok(done)
        };
        let done = shares.into_par_iter().map(work).collect::<Result<Vec<_>>>()?.into_iter().flatten();
        let mut found: Vec<(usize, T)> = wanted.iter().map(|wanted| wanted.1).zip(done).collect();
        found.sort_unstable_by_key(|(place, _)| *place);
        Ok(found.into_iter().map(|(_, value)| value).collect())
    }

    /// Hands `use_it` the same samples in one of the views that [`View::All`] is made of. From any other view there is
    /// no way to see something else, so they stay as they are.
    pub fn narrowed<T>(&self, view: View, use_it: impl FnOnce(&Samples) -> T) -> T {
        let is_part = self.observation.view() == View::All && view != View::Addresses;
        use_it(
            &self
                .observation
                .viewed(if is_part { view } else { self.observation.view() })
                .samples(self.indices.clone()),
        )
    }

    /// How long each was watched for, if they are windows.
    pub fn span(&self) -> Option<crate::Seconds> {
        self.observation.dataset().window
    }

    /// One row for each sample. Rows are computed once for each defense.
    pub fn features(&self, extractor: &dyn Extractor) -> Result<Vec<Row>> {
        let rows = self.observation.all_features(extractor)?;
        Ok(self.indices.iter().map(|&index| rows[index].clone()).collect())
    }
}
