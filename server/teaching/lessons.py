"""The course of a live class: the teacher shows, asks and reveals, and students answer.

Whatever is put on a class's board goes to every student. An answer therefore stays in its notes
until the teacher reveals it, and until then not even a student's own score tells of it.
"""

from collections import Counter
from typing import Any

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.tours import Question, Step
from atlaspress.server.teaching.classes import Class
from atlaspress.server.teaching.presenting import present_step
from atlaspress.server.teaching.questions import Quiz
from atlaspress.server.teaching.sittings import Sitting

_MOST_QUESTIONS = 500
_MOST_BARS = 6


def open_number(one: Class) -> int | None:
    """The number of the question that students may answer now."""
    card = one.shown("card")
    return card["question"]["number"] if card and card["question"] and not card["tally"] else None


def quiz_of(one: Class, number: int, atlas: AtlasFolder) -> Quiz:
    question = Question(**one.notes["asked"][number - 1]["question"])
    if quiz := Quiz.of(question, atlas):
        return quiz
    raise InputError("The atlas has been rebuilt without this question's structure. Ask another.")


def show_step(one: Class, step: Step, tour_id: str | None, atlas: AtlasFolder) -> None:
    """Put a step on the board. Coming back to a question takes it up where it was left."""
    card: dict[str, Any] = present_step(step, atlas, live=True) | {"tally": None}
    view = card.pop("view")
    if quiz := Quiz.of(step.question, atlas):
        asked, key = one.notes["asked"], [tour_id, step.id, quiz.heading]
        if key not in (entry["key"] for entry in asked):
            if len(asked) >= _MOST_QUESTIONS:
                raise InputError(f"A class holds {_MOST_QUESTIONS} questions. Start another.")
            question = quiz.question.model_dump()
            asked.append({"key": key, "heading": quiz.heading, "question": question, "tally": None})
        index = [entry["key"] for entry in asked].index(key)
        card["question"]["number"], card["tally"] = index + 1, asked[index]["tally"]
    del card["id"]  # in a tour written by hand it may well be the structure's name
    if tour_id:
        one.notes |= {"tour": tour_id, "step": step.id}
    one.show(card=card, view=view, pointer=None)


def reveal(one: Class, sitting: Sitting, atlas: AtlasFolder) -> None:
    """Close the open question, and put its solution and tally on the board."""
    if not (number := open_number(one)):
        return
    card, quiz = one.shown("card"), quiz_of(one, number, atlas)
    counts = Counter(dict.fromkeys(card["question"].get("choices", [quiz.target.name]), 0))
    counts.update(answer.given for answer in sitting.answers_to(str(number)))
    answered, right = counts.total(), counts.pop(quiz.target.name, 0)
    bars = [(quiz.target.name, right), *counts.most_common(_MOST_BARS - 1)]
    if rest := answered - sum(count for _, count in bars):
        bars.append(("Others", rest))
    tally = {"solution": quiz.solution, "bars": bars, "answered": answered}
    one.notes["asked"][number - 1]["tally"] = tally
    one.show(card=card | {"tally": tally})


def counted_questions(one: Class, sitting: Sitting) -> dict[str, str]:
    """The headings, by key, of the questions that anybody answered. The others were passed over."""
    answered = sitting.answered_questions()
    numbered = ((str(number), entry) for number, entry in enumerate(one.notes["asked"], 1))
    return {key: entry["heading"] for key, entry in numbered if key in answered}


def report_card(one: Class, sitting: Sitting, student: str) -> dict[str, Any]:
    """What a student may know of their own answers."""
    tallies = {str(number): entry["tally"] for number, entry in enumerate(one.notes["asked"], 1)}
    revealed = {key for key, tally in tallies.items() if tally and tally["answered"]}
    own = sitting.answers_of(student)
    # Even the name of what a tap has hit would tell whether it was right.
    answers = {
        row.question: {"point": row.point}
        | ({"choice": row.given} if not row.point else {})
        | ({"given": row.given, "correct": row.correct} if row.question in revealed else {})
        for row in own
    }
    score = sum(row.correct for row in own if row.question in revealed)
    return {"answers": answers, "score": score, "out_of": len(revealed)}
