//! Reports NVIDIA's libraries and cards, with no context made.

use super::card::{Card, DRIVER_FILE, Driver, NO_CARD};
use super::code::Origin;
use super::toolkit::{CUBLAS, NVRTC, Toolkit};
use crate::{CardReport, LibraryReport, Survey};

pub(crate) fn survey() -> Survey {
    const NAME: &str = "NVIDIA driver";
    let driver = match Driver::start() {
        Ok(driver) => driver,
        Err(error) => {
            let remedy = Some(error.to_string());
            let report = if Driver::library().is_some() {
                LibraryReport { remedy: remedy.clone(), ..LibraryReport::found(NAME, DRIVER_FILE) }
            } else {
                let searched = vec![Toolkit::SYSTEM_PATH.into()];
                LibraryReport::missing(NAME, vec![DRIVER_FILE.into()], searched, error.to_string())
            };
            return Survey { cards: Vec::new(), libraries: vec![report], problem: remedy };
        }
    };
    let version = Some(format!("CUDA {}.{}", driver.version / 1000, driver.version % 1000 / 10));
    let mut survey = Survey::default();
    survey.libraries.push(LibraryReport { version, ..LibraryReport::found(NAME, DRIVER_FILE) });

    for index in 0..driver.cards {
        match Card::find(&driver, index) {
            Ok(card) => {
                if let Ok(toolkit) = Toolkit::new(&card)
                    && survey.libraries.len() == 1
                {
                    survey.libraries.extend([toolkit.report(&NVRTC), toolkit.report(&CUBLAS)]);
                }
                survey.cards.push(report(&card));
            }
            Err(error) => return Survey { problem: Some(error.to_string()), ..survey },
        }
    }
    survey.conclude(NO_CARD)
}

fn report(card: &Card) -> CardReport {
    let toolkit = Toolkit::new(card);
    let origin = toolkit.as_ref().map_err(Clone::clone).and_then(|it| Origin::find(it, card));
    CardReport {
        name: card.name.clone(),
        architecture: format!("sm_{}", card.architecture),
        memory: card.memory as u64,
        integrated: card.integrated,
        compute_units: card.multiprocessors,
        slower_than_cpu: false,
        vendor_blas: toolkit.is_ok_and(|toolkit| toolkit.find(&CUBLAS).is_ok()),
        problem: origin.as_ref().err().map(ToString::to_string),
        kernels: origin.ok().map(|origin| origin.name()),
    }
}
