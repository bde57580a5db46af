"""Write eqls_synthetic.csv: simulated people who resemble the UK respondents of EQLS wave 3.

    python data/make_eqls_synthetic.py

Each column is a hidden normal score, cut so that its codes have the shares below. Shares and
weights were tuned to the published figures in eqls.md; whatever those leave open is invented.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Column = NDArray[np.float64]

SEED = 7724
PEOPLE = 2252
INCOMPLETE = 248  # people with a gap in a column other than income and working hours
SMALL_GAPS = {
    "Y11_Deprindex": 141,
    "Y11_SocExIndex": 92,
    "Y11_MWIndex": 11,
    "Y11_Accommproblems": 10,
    "Y11_ISCEDsimple": 9,
    "Y11_Q31": 7,
    "Y11_Q32": 4,
    "Y11_Q42": 1,
}
INCOME_GAPS = 557
HOURS_GIVEN = 50
EDUCATION_NOT_APPLICABLE = 3
EMPLOYMENT_COUNTS = {1: 1000, 2: 124, 3: 116, 4: 722, 5: 131, 6: 53, 7: 14}

# Log odds of good health for each unit of age, deprivation, education, wellbeing, children and
# housing problems, and the shift for each employment code.
HEALTH_WEIGHTS = (-0.53, -0.09, 0.17, 0.048, -0.16, -0.19)
EMPLOYMENT_SHIFTS = (0.0, -1.3, -2.6, -0.9, -1.1, 0.6, -1.2)


def cut(score: Column, shares: Sequence[float], first: int = 1) -> Column:
    """Codes from `first` up, rising with the score, in the given proportions."""
    quantile = (score.argsort().argsort() + 0.5) / len(score)
    return np.asarray(first + np.searchsorted(np.cumsum(shares) / sum(shares), quantile), float)


def standardise(score: Column, mean: float = 0.0, sd: float = 1.0) -> Column:
    return mean + sd * (score - float(score.mean())) / float(score.std())


def highest(score: Column, count: int, among: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The positions of the `count` highest scores among some of the people."""
    return np.argsort(np.where(among, -score, np.inf), kind="stable")[:count]


def employment_codes(leanings: dict[int, Column]) -> Column:
    """Fill each code in turn with those who lean most towards it. The rest are employed."""
    codes = np.ones(PEOPLE)
    for code, leaning in leanings.items():
        count = round(PEOPLE * EMPLOYMENT_COUNTS[code] / sum(EMPLOYMENT_COUNTS.values()))
        codes[highest(leaning, count, codes == 1)] = code
    return codes


def simulate(seed: int = SEED) -> pd.DataFrame:
    rng = np.random.RandomState(seed)  # its stream, unlike default_rng's, never changes

    def blend(signal: Column | float = 0.0) -> Column:
        return standardise(signal + rng.standard_normal(PEOPLE))

    years, female = blend(), blend()
    hardship = blend(-0.2 * years)
    mood = blend(-0.5 * hardship)
    single = blend(0.3 * hardship - 0.2 * years)

    age = cut(years, [63, 146, 238, 265, 288])
    deprivation = cut(hardship, [586, 130, 89, 69, 59, 39, 29], first=0)
    housing = cut(blend(0.6 * hardship - 0.2 * years), [694, 189, 77, 28, 9, 3, 1], first=0)
    education = cut(blend(-0.35 * hardship - 0.3 * years), [25, 57, 439, 165, 35, 244, 35])
    children = cut(blend(0.5 * years + 0.2 * hardship), [239, 170, 344, 157, 59, 31], first=0)
    # WHO-5 moves in steps of 4; the exclusion index is the mean of four answers.
    wellbeing = 4 * (standardise(mood, 58.7, 22.8) / 4).round().clip(0, 25)
    exclusion = standardise(blend(0.4 * hardship - 0.5 * mood), 2.29, 0.85)

    marital = cut(single, [549, 451])
    alone = marital == 2
    stage = cut(blend(2 * years)[alone], [173, 144, 134], first=0).astype(int)
    marital[alone] = np.take([4, 2, 3], stage)  # never married, separated, widowed

    employment = employment_codes(
        {
            4: blend(4 * years),
            6: blend(-3 * years),
            3: blend(0.5 * hardship - 0.7 * mood + 0.5 * years),
            2: blend(0.8 * hardship - 0.3 * years),
            5: blend(female + 0.3 * hardship),
            7: blend(),
        }
    )
    log_odds = np.dot(HEALTH_WEIGHTS, [age, deprivation, education, wellbeing, children, housing])
    log_odds += np.take(EMPLOYMENT_SHIFTS, employment.astype(int) - 1)

    table = pd.DataFrame(
        {
            "Y11_Q42": cut(rng.logistic(size=PEOPLE) - log_odds, [242, 362, 284, 78, 34]),
            "Y11_Deprindex": deprivation,
            "Y11_Accommproblems": housing,
            "Y11_Incomequartiles_percapita": cut(blend(-0.70 * hardship), [1, 1, 1, 1]),
            "DV_Q7": np.nan,
            "Y11_EmploymentStatus": employment,
            "Y11_ISCEDsimple": education,
            "Y11_SocExIndex": ((4 * exclusion).round() / 4).clip(1, 5),
            "Y11_MWIndex": wellbeing,
            "Y11_Agecategory": age,
            "Y11_HH2a": cut(female, [43, 57]),
            "Y11_HHsize": cut(blend(-0.7 * years - 1.2 * single), [295, 372, 152, 181]),
            "Y11_Q32": children,
            "Y11_Q31": marital,
        }
    )

    everyone = np.full(PEOPLE, True)
    hours = standardise(rng.gamma(6, size=HOURS_GIVEN), 40.8, 16.3).round()
    table.loc[highest(blend(), HOURS_GIVEN, employment == 1), "DV_Q7"] = hours
    table.loc[highest(blend(), EDUCATION_NOT_APPLICABLE, everyone), "Y11_ISCEDsimple"] = 8
    reticence = blend(0.25 * years)
    no_income = highest(blend(reticence), INCOME_GAPS, everyone)
    table.loc[no_income, "Y11_Incomequartiles_percapita"] = None
    # Deal the small gaps round the most reticent people, so that each of them has at least one.
    reticent = rng.permutation(highest(reticence, INCOMPLETE, everyone))
    for column, count in SMALL_GAPS.items():
        table.loc[reticent[:count], column] = None
        reticent = np.roll(reticent, -count)
    return table


def csv_text(table: pd.DataFrame) -> str:
    return str(table.to_csv(index=False, float_format="%g", lineterminator="\n"))


if __name__ == "__main__":
    target = Path(__file__).with_name("eqls_synthetic.csv")
    target.write_bytes(csv_text(simulate()).encode())
    print(f"Wrote {PEOPLE:,} simulated people to {target}")
