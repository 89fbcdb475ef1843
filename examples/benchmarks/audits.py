"""A default audit of each reference model: its verdict, and its cost beside `defend`'s.

The verdict is checked by a separate attack with ten times the restarts. Pass model names to run
only those.
"""

import sys
import time

from reference_models import NINE, reference_model

import qiskit_alphagamma as ag

LOGISTIC = "logistic regression"


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options, progress=False), time.process_time() - start


def main(names):
    print(
        f"{'model':18} {'budget':>6} {'recommended':24} proved attacked (was)  audit defend ratio"
    )
    for name in names:
        m = reference_model(name)
        fitting, test = (m.X_train, m.y_train), (m.X_test, m.y_test)
        # Libraries and kernels are loaded before any clock starts.
        few = m.X_train[:24], m.y_train[:24]
        ag.audit(m.clf, *few, held_out=few, rows=["robust channel", LOGISTIC], progress=False)
        report, ours = timed(ag.audit, m.clf, *fitting, held_out=test)
        theirs = timed(ag.defend, m.clf, *fitting, report.budget)[1]
        index = report.headline_index
        best, plain = (report.defences[row] for row in (report.recommended, "unchanged"))
        for result in best, plain:
            attack = ag.pgd(result.classifier, *test, report.budget, restarts=300, seed=1)
            assert not attack.success[result.survives["certified"][index]].any()
        print(
            f"{name:18} {report.budget:6g} {report.recommended:24} "
            f"{best.survives['certified'][index].mean():6.2f} {best.attacked[index].mean():8.2f} "
            f"({plain.attacked[index].mean():.2f}) {ours:5.1f}s {theirs:5.1f}s {ours / theirs:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or NINE)
