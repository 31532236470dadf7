"""Django settings that make a Label Studio on SQLite safe for more than one writer.

As it comes, a transaction that reads and then writes fails at once if anybody else is writing. Taking the next task
and saving a draft are such transactions. So is an import, which Label Studio then retries without its annotations.
"""

MODULE = "studio_settings"
HEADER = "X-SQLite-Transactions"
SOURCE = f"""\
import os

# Label Studio's own settings consult Django's while they load.
os.environ["DJANGO_SETTINGS_MODULE"] = "label_studio.core.settings.label_studio"
from label_studio.core.settings.label_studio import *
os.environ["DJANGO_SETTINGS_MODULE"] = __name__

# Wait for another writer instead of failing.
DATABASES_ALL["sqlite"]["OPTIONS"] = {{"transaction_mode": "IMMEDIATE", "timeout": 60}}
# After an import of predictions, recount their tasks and not the whole project.
os.environ["fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short"] = "true"

# Let label-studio-dav see that these settings are in force.
def announce(respond):
    def add_header(request):
        response = respond(request)
        response["{HEADER}"] = "IMMEDIATE"
        return response
    return add_header

MIDDLEWARE.append(f"{{__name__}}.announce")
"""
ADVICE = (
    f'Give its SQLite the options transaction_mode="IMMEDIATE" and timeout=60: run `label-studio-dav studio-settings > '
    f"{MODULE}.py`, and start Label Studio in that folder with `PYTHONPATH=. DJANGO_SETTINGS_MODULE={MODULE}`."
)
