// Draw the controls that choose a lesson's class or tags.
const MOST_MATCHES = 8;

function drawTeaching() {
  const {answer, form, chosen} = state,
    noun = form.tags ? "tag" : "class";
  byId("teaching").hidden = !answer?.lesson;
  if (!answer?.lesson) return;
  byId("picker").hidden = answer.blank;
  draw("question", form.tags ? "Which tags are right?" : "Which class is right?");
  const earlier = answer.lesson.label;
  draw(
    "guidance",
    answer.blank
      ? softly("There is nothing to teach. Fill in the row first.")
      : [
          earlier !== null &&
            softly("This row was taught as ", asTaught(earlier), ". A new lesson replaces that one."),
          form.tags && softly("Choose all the tags that fit. The model learns that the others do not."),
        ],
  );
  const isChosen = label => chosen?.includes(label) ?? false;
  const title = label => [named(label), !form.labels.includes(label) && element("small", {}, " (new)")];
  const likeliest = answer.verdict?.likeliest.map(each => each.label) ?? [];
  draw(
    "chosen",
    form.tags &&
      chosen?.map(label =>
        button(
          idOf("chosen", label),
          () => {
            toggle(label);
            show(byId(idOf("offered", label)) ? idOf("offered", label) : "search");
          },
          [title(label), " ×"],
          {"aria-label": `Remove ${label}`},
        ),
      ),
  );
  if (form.tags) {
    draw(
      "offered",
      likeliest
        .filter(label => !isChosen(label))
        .map(label =>
          button(
            idOf("offered", label),
            () => {
              toggle(label);
              show(idOf("chosen", label));
            },
            ["+ ", named(label)],
            {"aria-label": `Add ${label}`},
          ),
        ),
      !chosen?.length && button("no-tags", toggleNoTags, "No tags", {"aria-pressed": chosen !== null}),
    );
  } else {
    draw(
      "offered",
      [...new Set([...likeliest, ...(chosen ?? [])])].map(label =>
        button(idOf("offered", label), () => toggle(label), title(label), {"aria-pressed": isChosen(label)}),
      ),
    );
  }
  drawSearch(noun);
  draw("teach", chosen ? ["Teach it as ", asTaught(chosen)] : `Choose a ${noun} to teach`);
  byId("teach").setAttribute("aria-disabled", !canTeach());
}

function drawSearch(noun) {
  const {naming, form} = state,
    sought = state.search.trim(),
    matches = sought ? matchingLabels() : [];
  const choice = (kind, label, content) => button(idOf(kind, label), () => pick(label), content);
  draw("search-label", form.labels.length ? `Find another ${noun}, or name a new one` : `Name a ${noun}`);
  if (byId("search").value != state.search) byId("search").value = state.search;
  const isNew = sought && !naming && !form.labels.some(label => String(label) == sought);
  draw(
    "matches",
    !naming && matches.slice(0, MOST_MATCHES).map(label => choice("match", label, named(label))),
    !naming && matches.length > MOST_MATCHES && element("small", {}, andMore(matches.length - MOST_MATCHES)),
    isNew && button("name-new", nameLabel, [`New ${noun} `, quotes([sought]), "…"]),
  );
  if (!naming || naming.words) return draw("naming", naming && message("bad", line(naming.words)));
  const {label, known, similar} = naming,
    use = each => choice("named", each, ["Use ", quotes([each])]);
  draw(
    "naming",
    message(
      "",
      known
        ? line(`The model has that ${noun} already, as `, quotes([label]), ".")
        : line(
            `The model has no ${noun} `,
            quotes([label]),
            ". ",
            similar.length ? "Is it a slip for one that it has?" : "Check the spelling.",
          ),
      element(
        "div",
        {class: "choices"},
        similar.map(use),
        known ? use(label) : choice("named", label, ["Add ", quotes([label]), ` as a new ${noun}`]),
      ),
    ),
  );
}
