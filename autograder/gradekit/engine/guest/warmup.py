"""Load an assignment's libraries once, and run their first-use code, before any fork.

Every child inherits this memory, so nothing here may come from a notebook but module names.
"""

import contextlib
import pkgutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable

# Any other library has to be tried first, which takes as long again as loading it.
_FORK_SAFE = {
    *("numpy", "pandas", "scipy", "sklearn", "matplotlib", "mpl_toolkits", "seaborn", "sympy"),
    *("statsmodels", "networkx", "PIL", "skimage", "astropy", "xarray", "nltk", "torch", "mpmath"),
    *("IPython", "nose", "pytest", "tqdm", "bs4", "yaml", "dateutil", "joblib", "contourpy"),
    *("pint", "flexparser", "flexcache"),
}
_WITH_SIDE_EFFECTS = {"antigravity", "this", "idlelib", "tkinter", "turtle", "turtledemo", "test"}

EXERCISES = {
    "numpy": """
import numpy as np
for _ in range(10):
    a = np.random.default_rng(0).normal(size=(20, 3))
    np.linalg.solve(a.T @ a, a.sum(axis=0)), np.linalg.lstsq(a, a[:, 0]), np.allclose(a, a)
    np.unique(a), np.median(a), np.testing.assert_allclose(a, a), repr(a)
a
""",
    "pandas": """
import io, pandas as pd
for _ in range(3):
    table = pd.read_csv(io.StringIO("a,b,c\\n1,2.5,x\\n2,,y\\n3,1.5,x\\n4,0.5,y"))
    table.dropna().groupby(pd.cut(table.a, [0, 2, 5]), observed=True).b.agg(["mean", "size"])
    table.describe(), table.isna().sum(), table.c.value_counts(), table.b.fillna(0), repr(table.a)
from gradekit.engine.guest.judging import values
values.Decoder(print).decode(values.Encoder(print).encode(table)), values.fingerprint(table)
table.head()
""",
    "sklearn.linear_model": """
import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
for model in (LinearRegression(), LogisticRegression()):
    for _ in range(4):
        model.fit(np.arange(8.0).reshape(-1, 1), [0, 0, 1, 0, 1, 0, 1, 1]).predict([[1.0]])
""",
    "pandas sklearn.linear_model sklearn.pipeline sklearn.model_selection": """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
model = make_pipeline(StandardScaler(), LogisticRegression())
search = GridSearchCV(model, {"logisticregression__C": [1, 2]}, cv=2)
search.fit(pd.DataFrame({"a": np.arange(8.0)}), [0, 0, 1, 0, 1, 0, 1, 1])
""",
    "pint": """
import pint
units = pint.get_application_registry()
(300 * units.kelvin * units.boltzmann_constant).to("eV"), units.Quantity("1 meV").to_base_units()
""",
    "sympy": """
import sympy
x = sympy.Symbol("x", real=True)
sympy.simplify(sympy.cos(x) * sympy.exp(-x) / (2 + x) ** 2).diff(x).subs(x, 2).evalf(50)
""",
    "matplotlib.pyplot": """
import matplotlib.pyplot as plt
for scale in ("log", "linear"):
    figure, ax = plt.subplots(dpi=37)  # so that no notebook finds these fonts in a cache
    ax.plot([1, 2], [1, 20], "o-", label="a"), ax.scatter([1], [1]), ax.bar([1], [2])
    ax.errorbar([1], [2], yerr=[1], fmt="o"), ax.fill_between([1, 2], 1, 2), ax.axhline(1)
    ax.hist([1, 2], 2)
    ax.set(xlabel="x", ylabel=r"$\\beta_0$", title="t", yscale=scale), ax.legend()
    plt.show()
""",
}


def load(
    modules: Iterable[str], is_safe: Callable[[str, list[str]], bool] = lambda *_: False
) -> None:
    """Import those that are safe to. A name may go on, as in `scipy.special.expit`."""
    libraries = defaultdict(list)
    for name in modules:
        if "__" not in name and (library := name.partition(".")[0]) not in _WITH_SIDE_EFFECTS:
            libraries[library].append(name)
    for library, names in libraries.items():
        known = library in sys.stdlib_module_names | _FORK_SAFE or library in sys.modules
        for name in names if known or is_safe(library, names) else ():
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                pkgutil.resolve_name(name)


def exercises() -> list[str]:
    return [
        source for needs, source in EXERCISES.items() if set(needs.split()) <= sys.modules.keys()
    ]
