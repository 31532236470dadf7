"""The methods for single choices. To add one, write a function from `MethodInput` to `MethodOutput` and list it."""

from label_studio_dav.consensus.classification.auto.inference import auto
from label_studio_dav.consensus.classification.dav import dav
from label_studio_dav.consensus.classification.dawid_skene import dawid_skene
from label_studio_dav.consensus.classification.glad import glad
from label_studio_dav.consensus.classification.kos import kos
from label_studio_dav.consensus.classification.mace import mace
from label_studio_dav.consensus.classification.majority import majority
from label_studio_dav.consensus.classification.method import Method
from label_studio_dav.consensus.classification.mmsr import mmsr
from label_studio_dav.consensus.classification.one_coin import one_coin
from label_studio_dav.consensus.classification.wawa import wawa

METHODS: dict[str, Method] = {
    "auto": Method(auto, uses_domain=True, incremental=True),
    "dav": Method(dav, uses_domain=True, incremental=True),
    "majority": Method(majority, incremental=True),
    "dawid_skene": Method(dawid_skene),
    "one_coin": Method(one_coin),
    "wawa": Method(wawa),
    "glad": Method(glad),
    "kos": Method(kos),
    "mace": Method(mace),
    "mmsr": Method(mmsr),
}
