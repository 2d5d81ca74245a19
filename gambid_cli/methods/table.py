"""Every method, named without importing it. A new method is one module and one row here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gambid_cli.errors import UsageError
from gambid_cli.methods.flags import FLAGS, Between, unmet_demand

if TYPE_CHECKING:
    from gambid_cli.methods.base import Band, TileFilter


ESTIMATOR_REVISION = 2
"""Every method is told the estimated noise, so raising this raises the revision of all."""


@dataclass(frozen=True)
class Method:
    function: str | None
    """`module:name`, below this package, of a function (band, **tuning) -> TileFilter. None if it needs dates."""
    paper: str
    tuning: Mapping[str, Any]
    """The tuning flags that it takes, with their defaults. Any other is an error."""
    limits: Mapping[str, range | Between] = field(default_factory=dict)
    """Where they are not those of `FLAGS`."""
    together: Mapping[str, str] = field(default_factory=dict)
    """For several layers: "joint" and "matrix" take (bands), "dates" and "slices" (each one's bands, neighbours)."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments of its functions, which no flag sets."""
    takes_every_date: bool = False
    """Otherwise a date borrows only from its neighbours."""
    uses_sample: bool = False
    """Whether it learns from `Band.sample`."""
    own_revision: int = 0
    """Raise it whenever the same input and flags give other pixels. Outputs of another revision are then redone."""

    @property
    def revision(self) -> int:
        return self.own_revision + ESTIMATOR_REVISION

    def check(self, name: str, tuning: Mapping[str, Any]) -> None:
        """Refuse, before any work starts, a flag that the method would ignore or a value that it cannot take."""
        for flag, value in tuning.items():
            if flag not in self.tuning:
                taken = ", ".join(f"--{own}" for own in self.tuning) or "no tuning flags"
                raise UsageError(f"--{flag} would do nothing: {name} takes {taken}")
            if value is not None and (demand := unmet_demand(self.limits.get(flag, FLAGS[flag].values), value)):
                is_width = FLAGS[flag].metavar == "PIXELS"
                what = f"is a full width, which for {name}" if is_width else f"for {name}"
                raise UsageError(f"--{flag} {what} must be {demand}, not {value!r}")

    def prepare(self, band: Band, tuning: Mapping[str, Any]) -> TileFilter:
        assert self.function is not None
        return self._call(self.function, tuning, band)

    def prepare_together(self, kind: str, tuning: Mapping[str, Any], *layers: object) -> TileFilter:
        return self._call(self.together[kind], tuning, *layers)

    def _call(self, function: str, tuning: Mapping[str, Any], *layers: object) -> TileFilter:
        module, name = function.split(":")
        return getattr(import_module(f"{__package__}.{module}"), name)(
            *layers, **{**self.fixed, **self.tuning, **tuning}
        )


DEFAULT_METHOD = "gambid"
_ENGINE_TUNING = {"refine": "network", "samples": None, "patch": 7, "window": 21, "strength": 1.0, "seed": 0}
_ENGINE_REVISION = 1
_ENGINE_TOGETHER = {
    "joint": "gambid.stack:gambid_joint",
    "dates": "gambid.stack:gambid_stack",
    "slices": "gambid.stack:gambid_volume",
}
_BM3D_LIMITS = {"window": range(13, 42, 2)}

METHODS = {
    "gambid": Method(
        "gambid.engine:gambid",
        "Zhang 2010, with importance sampling and a small network",
        _ENGINE_TUNING,
        together=_ENGINE_TOGETHER | {"matrix": "gambid.polarimetry:gambid_matrices"},
        own_revision=_ENGINE_REVISION,
    ),
    "gambid-2010": Method(
        "gambid.thesis:gambid_2010",
        "Zhang 2010, unchanged",
        {"samples": 200, "patch": 9, "window": 21, "strength": 1.0, "seed": 0},
    ),
    "glr": Method(
        "glr:glr",
        "Deledalle, Denis and Tupin 2013, posterior mean over a dictionary",
        {"criterion": "glr", "dictionary": None, "atoms": None, "patch": None, "strength": 1.0, "seed": 0},
        {"patch": range(3, 17)},
        uses_sample=True,
    ),
    "learned": Method(
        "gambid.engine:gambid",
        "the default's network, averaged over four flips and turns",
        {"strength": 1.0},
        together=_ENGINE_TOGETHER,
        fixed=_ENGINE_TUNING | {"turns": 4},
        own_revision=_ENGINE_REVISION,
    ),
    "boxcar": Method(
        "local.moments:boxcar",
        "the mean of the window",
        {"window": 7},
        together={"matrix": "local.moments:boxcar_of_each"},
    ),
    "median": Method(
        "local.median:median", "the median of the window (Tukey 1974)", {"window": 7}, {"window": range(3, 52, 2)}
    ),
    "lee": Method("local.moments:lee", "Lee 1980, as in Orfeo ToolBox", {"window": 7}),
    "enhanced-lee": Method("local.moments:enhanced_lee", "Lopes, Touzi and Nezry 1990", {"window": 7, "strength": 1.0}),
    "combined-lee": Method(
        "local.moments:combined_lee", "Lee 1980, for multiplicative and additive noise together", {"window": 7}
    ),
    "refined-lee": Method("local.selection:refined_lee", "Lee 1981, as in SNAP", {}),
    "lee-sigma": Method(
        "local.selection:lee_sigma", "Lee et al. 2009, the improved sigma filter", {"window": 7}, uses_sample=True
    ),
    "kuan": Method("local.moments:kuan", "Kuan et al. 1985, as in Orfeo ToolBox", {"window": 7}),
    "frost": Method("local.moments:frost", "Frost et al. 1982, as in Orfeo ToolBox", {"window": 7, "strength": 1.0}),
    "gamma-map": Method("local.moments:gamma_map", "Lopes et al. 1990, as in Orfeo ToolBox", {"window": 7}),
    "srad": Method("srad:srad", "Yu and Acton 2002", {"strength": 1.0}, {"strength": Between(0.001, 10)}),
    "genlik": Method(
        "genlik.method:genlik",
        "Pizurica et al. 2003",
        {"window": 5, "strength": 1.0},
        {"window": range(3, 26, 2)},
        uses_sample=True,
    ),
    "bm3d": Method(
        "bm3d.method:bm3d",
        "Dabov et al. 2007, with correlated noise as in Makinen et al. 2020",
        {"window": 31, "strength": 1.0},
        _BM3D_LIMITS,
    ),
    "mulog": Method("mulog:mulog", "Deledalle et al. 2017, around BM3D", {"window": 31, "strength": 1.0}, _BM3D_LIMITS),
    "quegan": Method(
        None,
        "Quegan and Yu 2001, for --stack or --volume",
        {"window": 7},
        together=dict.fromkeys(("dates", "slices"), "quegan:quegan"),
        takes_every_date=True,
    ),
}
