"""English."""

from managed.expiry.kinds import Kind, Words

_UNITS = "first second third fourth fifth sixth seventh eighth ninth"
_TEENS = "tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth"

WORDS: Words = {
    Kind.MONTH: {
        1: "january, ?jan(|.)",
        2: "february, feb(|.)",
        3: "?march, ?mar(|.)",
        4: "april, ?apr(|.)",
        5: "?may",
        6: "june, ?jun(|.)",
        7: "july, ?jul(|.)",
        8: "august, aug(|.)",
        9: "september, sept(|.), ?sep(|.)",
        10: "october, oct(|.)",
        11: "november, nov(|.)",
        12: "december, dec(|.)",
    },
    Kind.WEEKDAY: {
        0: "monday, ?mon(|.)",
        1: "tuesday, tue(|s)(|.)",
        2: "wednesday, ?wed(|s)(|.)",
        3: "thursday, thur(|s)(|.), ?thu(|.)",
        4: "friday, fri(|.)",
        5: "saturday, ?sat(|.)",
        6: "sunday, ?sun(|.)",
    },
    Kind.NEAR_DAY: {
        -2: "day before yesterday",
        -1: "yesterday(|s), ytd, yest, yday, ystd, ?last (night|nights|nite|evening)",
        0: "today(|s), tonight(|s), tonite, 2day, 2nite, tdy, this (morning|afternoon|evening)",
        1: "tomorrow(|s), tom(morow|morrow|orow), "
        "tmr(|w|ow), trmw, tomoro(|w), tml, tmw, 2moro, 2morrow",
        2: "day after (tomorrow|tmr)",
    },
    Kind.NEAR_YEAR: {
        -1: "?last (year|yr)",
        0: "this (year|yr), year( |-)end",
        1: "?next (year|yr), coming year",
    },
    Kind.CLOCK: "morning, afternoon, evening, night, nite, noon, midday, midnight, overnight, "
    "sun(rise|set|down), dawn, dusk, daybreak, twilight, hours (later|earlier), "
    "(lunch|tea|dinner|bed)time, o'clock, this (day|hour), "
    "(last|final) (day|chance|hours) (to|for)",
    Kind.SEASON: {
        2: "?winter",
        5: "?spring",
        8: "?summer",
        11: "?autumn, ?fall",
        3: "?q1, ?(first|1st) quarter",
        6: "?q2, ?(second|2nd) quarter",
        9: "?q3, ?(third|3rd) quarter",
        12: "?q4, ?(fourth|4th) quarter",
    },
    Kind.HOLIDAY: {
        "new year": "new (year|years)(| day)",
        "valentine": "valentine(|s) day, valentines",
        "good friday": "good friday",
        "easter": "easter(| sunday)",
        "halloween": "halloween",
        "thanksgiving": "thanksgiving",
        "black friday": "black friday",
        "christmas eve": "(christmas|xmas) eve",
        "christmas": "(christmas|xmas|x'mas|x-mas)(| day)",
        "boxing day": "boxing day",
        "new year's eve": "new (year|years) eve",
    },
    Kind.SHIFT: {
        "this": "this",
        "next": "next, nxt",
        "last": "last",
        "coming": "(|this )(coming|upcoming)",
        "past": "this past",
    },
    Kind.UNIT: {
        "hour": "hour(|s), hr(|s)",
        "minute": "minute(|s), min(|s)",
        "day": "day(|s)",
        "week": "week(|s), wk(|s)",
        "fortnight": "fortnight",
        "weekend": "weekend, wkend, wknd, week-end",
        "month": "month(|s), mth(|s)",
        "quarter": "quarter",
        "year": "year(|s), yr(|s)",
    },
    Kind.SPELLED: {
        **dict(enumerate(["one, a, an", "two, (|a )couple(| of)", "three, (|a )few", "four"], 1)),
        **dict(enumerate(["five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"], 5)),
    },
    Kind.ORDINAL: {
        **dict(enumerate(f"{_UNITS} {_TEENS} nineteenth twentieth".split(), 1)),
        **{day: f"twenty( |-){unit}" for day, unit in enumerate(_UNITS.split(), 21)},
        30: "thirtieth",
        31: "thirty( |-)first",
    },
    Kind.PART: "early, mid, late, end, beginning, start, middle, rest",
    Kind.AGO: "ago",
    Kind.HENCE: "from now",
    Kind.AHEAD: "within",
    Kind.IN: "in, during, throughout",
    Kind.ON: "on, dated, date:",
    Kind.AT: "at",
    Kind.FROM: "from, since, after, starting, between",
    Kind.UNTIL: "until, till, til, to, through, thru, by, before, due, ends, expires, deadline(|:)",
    Kind.FOR: "for",
    Kind.OF: "of",
    Kind.THE: "the, my, our, your, his, her, their",
    Kind.AND: "and, or, &",
    Kind.EVERY: "every(| single| other), each, all, daily, annually(| on| in), "
    "(every|each) year(| on| in)",
    Kind.MEASURE: "%, percent, dollars, euros, pounds, usd, eur, gbp, people, pax, points, pts, "
    "votes, times, stars, km, miles, kg, mb, gb, off, cup(|s), inch(|es), words, followers",
    Kind.LABEL: "$, €, £, ¥, #, ©, copyright(| ©), version, ver(|.), vol(|.), no., room, route, "
    "flight, score(|d)(|:), rated, tel(|.|:), phone(|:), iso, mrs(|.), ms(|.), mr(|.), theresa",
    Kind.WORD: "(chinese|lunar) new year, usa today, (christmas|easter) island, sunday times, "
    "may (be|have|not|also|well|never|i|you|we)",
}

# They tell English from Portuguese, which has other uses for "ago", "set" and "out".
COMMON = "i you we it is are was be will with that not have has but so out set sex final"

PAST = (
    r"was|were|had|did|didnt|wasnt|went|came|took|got|saw|said|told|met|won|lost|left|made|gave"
    r"|began|spent|bought|found|fell|broke|struck|ran|wrote|ate|felt|since|thanks|throwback"
    r"|(?!limited|united|excited|interested|invited|tired|scheduled|planned|expected|booked"
    r"|postponed|extended|rescheduled|delayed|hundred|advanced|required|selected)[a-z]{2,}[a-df-z]ed"
)
FUTURE = r"will|wont|shall|[a-z]+'ll|gonna|going|coming|upcoming|join|scheduled|planned|expected"
# After one of these, a word such as "closed" is no past tense.
PRESENT = r"is|are|am|be|being|get|gets|stay|stays|remain|remains"
# They make a month's name an adjective, where another capitalised word would make it a person's.
DATED_THINGS = "sale collection issue edition holidays promotion special update newsletter"
