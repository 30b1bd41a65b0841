"""HELM on the public benchmarks: the reference folder's helm_offline.py, with the further downloads served from disk.

The training and validation files that HELM would also read are empty here, which saves it time.
"""

import csv
import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

sys.path.insert(0, sys.argv.pop(1))  # the folder of helm_offline.py
import datasets
import helm.common.general
import helm_offline

DATA = helm_offline.DATA / "medhelm"


def load_dataset(name, *_, **__):
    if "MedCalc" in name:
        with (DATA / "medcalc_bench/test_data.csv").open(newline="", encoding="utf-8") as file:
            return {"test": list(csv.DictReader(file))}
    if "head_qa" in name:
        exams = json.loads((DATA / "head_qa/HEAD_EN.json").read_bytes())["exams"].values()
        return {
            "test": [
                exam | question | {"image": question["image"].strip() or None, "ra": int(question["ra"])}
                for exam in exams
                if str(exam["year"]) in ("2016", "2017")
                for question in exam["data"]
            ]
        }
    return {"test": list(map(read_question, ElementTree.parse(next(DATA.glob("medi_qa/*.xml"))).iter("Question")))}


def read_question(element):
    answers = [
        {"Answer": {"ReferenceRank": int(answer.get("ReferenceRank")), "AnswerText": answer.findtext("AnswerText")}}
        for answer in element.iter("Answer")
    ]
    return {
        "QUESTION": {"QID": element.get("QID"), "QuestionText": element.findtext("QuestionText"), "AnswerList": answers}
    }


def unpack(target):
    folder = target / "data_clean/questions/US/4_options"
    folder.mkdir(parents=True, exist_ok=True)
    for empty in (target / "train.json", *(folder / f"phrases_no_exclude_{name}.jsonl" for name in ("train", "dev"))):
        empty.touch()
    shutil.copyfile(DATA / "med_qa/phrases_no_exclude_test.jsonl", folder / "phrases_no_exclude_test.jsonl")
    shutil.copyfile(DATA / "med_mcqa/dev.json", target / "dev.json")


def download(source_url, target_path, **options):
    name = source_url.rsplit("/", 1)[1]
    if options.get("unpack"):
        unpack(Path(target_path))
    elif name == "train.json":
        Path(target_path).write_text("[]")
    else:
        shutil.copyfile(next(DATA.glob(f"*/{name}")), target_path)


def serve_from_disk(all_files, serve_github=helm_offline.serve_github_from_disk):
    serve_github(all_files)
    helm.common.general.ensure_file_downloaded, datasets.load_dataset = download, load_dataset


helm_offline.serve_github_from_disk = serve_from_disk
helm_offline.JUDGED += ("medi_qa",)
helm_offline.main()
