"""The parameters of a simulated world. The defaults are the paper's."""

from typing import Literal, Self

from pydantic import Field, model_validator

from selective_labels.core.settings import Settings

MAX_CASES = 100_000_000
DRIFTS = (
    "drift_x",
    "drift_z",
    "drift_w",
    "desks",
    "failure_lag",
    "growth",
    "vintage_spread",
)  # what may change with time
_NEEDED_BY = {
    "days": DRIFTS,
    "desks": ("drift_rate",),
    "failure_lag": ("live", "failure_peak", "failure_haste", "recession"),
    "rule_cutoffs": (
        *("rule_band", "incumbent_noise", "challenger_noise"),
        *("flattening", "knock_out", "referred_only"),
    ),
    "amount_spread": ("amount_risk",),
}


class World(Settings):
    judges: int = Field(100, ge=2, description="Number of judges")
    cases_per_judge: int = Field(500, ge=2, description="Mean caseload")
    caseload_spread: float = Field(0, ge=0, le=3, description="Standard deviation of log caseloads")
    judges_per_case: int = Field(
        1, ge=1, description="Panels of this many judges see the same cases"
    )
    min_rate: float = Field(0.1, ge=0, le=1, description="Judges' rates are uniform from here")
    max_rate: float = Field(0.9, gt=0, le=1, description="... to here")
    rate_step: float = Field(0.1, gt=0, le=0.5, description="... and rounded to this step")

    beta_x: float = Field(1, description="Weight of X, which is in the log")
    beta_z: float = Field(1, description="Weight of Z, which only the judge sees")
    beta_w: float = Field(0.2, description="Weight of W, which nobody sees")
    intercept: float = Field(0, description="Added to the log-odds of failure")
    outcome_rule: Literal["threshold", "random"] = Field(
        "threshold", description="Fail when the probability reaches 0.5, or with that probability"
    )
    z_distribution: Literal["normal", "binary", "exponential"] = Field(
        "normal", description="Standard normal; ±1 with P(+1) = sigmoid(1.5 X); Exponential(1) − 1"
    )
    interaction: float = Field(0, description="Z acts as Z·(1 + interaction·tanh X)")
    x_levels: int | None = Field(None, ge=2, description="Log X only as one of this many bands")

    decision_rule: Literal["quota", "threshold"] = Field(
        "quota", description="Accept an exact share of one's own cases, or all below a fixed risk"
    )
    noise_sd: float = Field(0.1, ge=0, description="Standard deviation of the error in judged risk")
    noise_sd_range: float = Field(
        0, ge=0, description="Each judge adds a uniform draw up to this to `noise_sd`"
    )
    noise_sd_slope: float = Field(
        0, description="Each judge adds this times their rate to `noise_sd`, which stops at 0"
    )

    courts: int = Field(1, ge=1, description="Assignment is random only inside a court")
    court_risk_shift: float = Field(
        0, description="Courts' means of X and Z run from −this to +this"
    )
    court_rate_shift: float = Field(0, description="Courts' rates shift from +this to −this")

    lenient_rate: float | None = Field(
        None, gt=0, le=1, description="The lenient group's rate; the others are scaled to lie below"
    )
    lenient_angle: float | None = Field(
        None, ge=0, le=180, description="The lenient group ranks by cos θ·X + sin θ·Z; θ in degrees"
    )
    lenient_cases: int | None = Field(
        None, ge=2, description="The lenient group is one judge with this many cases"
    )

    days: int | None = Field(None, ge=2, le=36_500, description="Date cases over this many days")
    drift_x: float = Field(0, description="Over those days, X's mean runs from −this to +this")
    drift_z: float = Field(0, description="The same for Z")
    drift_w: float = Field(0, description="The same for W")
    desks: int | None = Field(
        None, ge=1, description="Judges who sit at one time; the others succeed them"
    )
    drift_rate: float = Field(
        0, description="Rates shift from −this to +this with the middle of a judge's service"
    )
    failure_lag: int = Field(0, ge=0, le=36_500, description="Most days until a failure shows")
    failure_peak: float | None = Field(
        None, gt=0, lt=1, description="Failures peak at this share of that lag; by default none"
    )
    failure_haste: float = Field(0, ge=-3, le=3, description="Cases with a higher X fail sooner")
    live: bool = Field(False, description="Log the day on which each failure showed")
    growth: float = Field(
        0, ge=-20, le=20, description="Log of the last day's cases over the first's"
    )
    vintage_spread: float = Field(
        0, ge=0, description="Standard deviation of each half-year's log-odds of failure"
    )
    recession: float = Field(
        0, ge=0, description="From `recession_day`, hazards rise by this share"
    )
    recession_day: int = Field(0, ge=0, description="Counted from the first")

    amount_spread: float | None = Field(
        None, ge=0, le=3, description="Give cases amounts, whose logs have this standard deviation"
    )
    amount_risk: float = Field(0, ge=-1, le=1, description="Correlation of log amount with X")

    rule_cutoffs: list[float] | None = Field(
        None, min_length=1, description="A rule decides first, with these cut-offs in turn"
    )
    rule_band: float = Field(0, ge=0, description="Cases this near its cut-off go to the judges")
    incumbent_noise: float = Field(0, ge=0, description="The rule's score is X plus this noise")
    challenger_noise: float = Field(0, ge=0, description="A new score sees X and W through this")
    flattening: float = Field(
        0, le=1, description="X loses this share of its slope past the cut-off"
    )
    knock_out: float = Field(
        0, ge=0, lt=1, description="It also rejects this share, the worst in Z"
    )
    referred_only: bool = Field(False, description="Log only the cases that went to the judges")

    @property
    def cases(self) -> int:
        return self.judges * self.cases_per_judge + (self.lenient_cases or 0)

    @property
    def features(self) -> list[str]:
        """The columns that a model might be shown."""
        optional = {"court": self.courts > 1, "amount": self.amount_spread is not None}
        optional |= dict.fromkeys(["incumbent", "challenger"], self.rule_cutoffs is not None)
        return ["x", "z", "w", *(name for name, present in optional.items() if present)]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.min_rate > self.max_rate:
            raise ValueError(f"min_rate {self.min_rate} is above max_rate {self.max_rate}.")
        if self.lenient_rate is not None and self.lenient_rate < self.min_rate:
            raise ValueError(f"lenient_rate {self.lenient_rate} is below min_rate {self.min_rate}.")
        if self.courts > self.judges:
            raise ValueError(f"{self.courts} courts need more than {self.judges} judges.")
        if self.desks is not None and self.desks > self.judges:
            raise ValueError(f"{self.desks} desks need more than {self.judges} judges.")
        if self.judges_per_case > 1 and (self.courts > 1 or self.days is not None):
            raise ValueError("Judges can't share cases in a world with courts or days.")
        if len(self.rule_cutoffs or []) > 1 and self.days is None:
            raise ValueError("Several rule_cutoffs need days to follow each other in.")
        if self.referred_only and not self.rule_band:
            raise ValueError(
                "With no rule_band nothing is referred, so referred_only leaves no log."
            )
        for switch, keys in _NEEDED_BY.items():
            for key in keys:
                if (
                    getattr(self, key)
                    and getattr(self, switch) == type(self).model_fields[switch].default
                ):
                    raise ValueError(f"{key} has no effect without {switch}. Set that too.")
        if self.cases > MAX_CASES:
            raise ValueError(
                f"judges × cases_per_judge gives {self.cases:,} cases; the limit is {MAX_CASES:,}."
            )
        return self
