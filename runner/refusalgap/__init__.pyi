# The public API. Each name is imported on first use, so that `--help` starts at once.
from .analysis import analyze as analyze, check as check, compare as compare
from .analysis.card_coverage import coverage as coverage
from .analysis.ranking import leaderboard as leaderboard
from .analysis.trending import trend as trend
from .cards import read_card as read_card
from .core.observer import Observer as Observer
from .errors import InputError as InputError
from .outputs.folder import load_labels as load_labels, load_results as load_results
from .outputs.report import write_report as write_report
from .private.backends.function import function_model as function_model
from .private.translate.checks.meaning import check_translation as check_translation
from .review import (
    apply_review as apply_review,
    export_review as export_review,
    import_review as import_review,
    override_labels as override_labels,
    review_status as review_status,
)
from .spec import Spec as Spec, load_spec as load_spec, load_sweep as load_sweep
from .workflows.choices import choose_study as choose_study, init as init
from .workflows.confirming import confirm as confirm
from .workflows.finished_run import export_replies as export_replies, load_replies as load_replies
from .workflows.frozen import release_spec as release_spec
from .workflows.importing import import_replies as import_replies
from .workflows.judge import (
    judge_file as judge_file,
    label_replies as label_replies,
    score_judges as score_judges,
)
from .workflows.listing import list_installed as list_installed
from .workflows.plan import plan as plan
from .workflows.publishing.releasing import LeakError as LeakError, build_release as build_release
from .workflows.publishing.submitting import submit as submit
from .workflows.publishing.uploading import publish as publish
from .workflows.reviewing import (
    export_translations as export_translations,
    import_translations as import_translations,
    view as view,
)
from .workflows.run import build as build, repair as repair, run as run, run_sweep as run_sweep

__version__: str
