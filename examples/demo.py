"""Fit the diabetes table of Efron et al. (2004), which scikit-learn ships, with the command."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_diabetes

folder = Path("build/demo")
folder.mkdir(parents=True, exist_ok=True)
table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
table[:-8].to_csv(folder / "diabetes.csv", index=False)
table[-8:].to_csv(folder / "new.csv", index=False)


def hessnet(command):
    print(f"\n$ hessnet {command}", flush=True)
    subprocess.run([sys.executable, "-m", "hessnet", *command.split()], cwd=folder, check=True)


hessnet("fit diabetes.csv --target progression")
hessnet("predict diabetes.hessnet new.csv --out predicted.csv")
predicted = pd.read_csv(folder / "predicted.csv").filter(regex="^(age|bmi|progression)")
print(predicted.round(1).to_string(index=False))
print(f"\nThe tables, the model and its report are in {folder}.")
