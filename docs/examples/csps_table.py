"""The HLB paper's CSPS table for one set of photographs, with what the host adds and learns."""

import argparse
import time

from vsa import csps

SCHEMES = ["hlb", "alone", "rotation", "map-b", "map-c", "hrr", "vtb", "mask"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--only", action="append", choices=SCHEMES, help="may be repeated")
parser.add_argument("--epochs", type=int)
parser.add_argument("--resize", type=int)
parser.add_argument("--shift", type=int, help="by default an eighth of the side")
parser.add_argument("--audit", type=int, metavar="SAMPLES", help="attack each model too")
arguments = parser.parse_args()

train, test = csps.read_dataset(arguments.data, resize=arguments.resize)
shift = min(train.shape[1:]) // 8 if arguments.shift is None else arguments.shift
settings = {"size": "medium", "epochs": arguments.epochs, "flip": True, "shift": shift, "seed": 0}
for name in arguments.only or SCHEMES:
    if name == "alone":
        print(f"alone: {csps.predictor_alone(train, test, **settings):.2f}%", flush=True)
        continue
    scheme = csps.get_scheme(name, **({"mu": 0.5} if name == "hlb" else {}))
    start = time.perf_counter()
    model = csps.train(train, scheme, **settings)
    minutes = (time.perf_counter() - start) / 60
    result = csps.evaluate(*model, test, seed=0)
    top5 = "" if result.top5_accuracy is None else f" (top-5 {result.top5_accuracy:.2f}%)"
    print(f"{name}: {result.accuracy:.2f}%{top5} after {minutes:.1f} minutes")
    print(f"  the host's share of the arithmetic: {result.host_share:.1f}%", flush=True)
    if name == "mask":  # Its predictor is another network.
        print(f"  its predictor alone: {csps.predictor_alone(train, test, name, **settings):.2f}%")
    if arguments.audit:
        for found in csps.audit(train, test, model, samples=arguments.audit, seed=0).findings:
            scores = f"{found.score:.3f} (chance {found.chance:.3f})"
            print(f"  {found.on}, {found.attack}: {scores} {found.unit}", flush=True)
