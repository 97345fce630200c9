"""The last day that a text names. The cases and their answers are model-written."""

import random
import unicodedata
from datetime import date, timedelta

import pytest

from managed.expiry.mentions import latest_date

WRITTEN = date(2018, 5, 16)  # a Wednesday
TODAY = date(2019, 3, 1)

# A line is the last day, with no year for 2018, or a dash for none; then the text.
ENGLISH = """
06-02 Open day: 2 June 2018
06-02 June 2nd, 2018
06-02 the 2nd of June
06-02 the second of June
06-02 Sat., Jun. 2
06-02 2-Jun-18
06-02 02JUN2018
06-02 2 June '18
05-23 Conference, 22-23 May 2018
05-23 May 22–23
05-23 from the 22nd to the 23rd of May
05-31 Classes: May 2 - 3, 9 - 10, 16 - 17, 23 - 24, 30 - 31
06-03 30 May - 3 June
06-03 May 30 to June 3, 2018
06-02 June 2, 7 pm
06-02 June 2 - 7:30pm
06-02 On June 2, 300 runners start
06-02 On June 2, 30 runners start
2017-06-07 It runs from 5 May to 7 June 2017
2017-07-31 May, June and July 2017
2019-01-03 28 December 2018 – 3 January
2019-01-03 Closed from 28 December to 3 January
02-07 The fair was held 2-7 February
2016-09-30 in September 2016
01-31 It took place in January
2019-01-31 It will take place in January
2017-12-31 We met in December
05-31 See you in May
05-31 In May 20 shops will close
06-30 by mid-June
2019-05-31 next May
2017-10-31 last October
2019-06-30 in June next year
2019-06-02 on 2 June next year
2020-02-29 February 2020
1863-11-19 on November 19, 1863
1944-07-20 the 1944 July 20 plot
1918-12-31 in 1914-18
06-02 2018-06-02
06-02 2018-06-02T10:00:00Z
06-02 02.06.2018
06-25 6/25/2018
06-25 25/06/18
06-25 Tickets on sale until 6/25
06-30 Valid to 06/2018
06-05 01.06.2018-05.06.2018
05-17 See you tomorrow
05-18 the day after tomorrow
05-15 Yesterday's game
05-15 last night
05-16 Tonight at 8
05-16 Doors open at 7pm
05-15 We met yesterday at 7pm
05-18 See you on Friday
05-18 this Fri
05-25 next Friday
05-25 Friday next week
05-25 next week on Friday
05-11 last Friday
05-11 The river flooded on Friday
05-18 The road is closed on Friday
05-18 I booked a table for Friday
05-18 Bought tickets today for Friday
05-20 from Friday to Sunday
05-04 Friday, 4 May
05-20 this weekend
05-27 next weekend
05-27 next week
05-13 last week
06-30 next month
05-31 by the end of the month
12-31 this year
05-19 The vote is in 3 days
05-30 two weeks from now
05-24 a week from tomorrow
05-13 three days ago
05-25 Rent is due on the 25th.
12-25 Christmas sale
2019-04-21 Easter 2019
08-31 this summer
09-30 Q3 2018
2020-12-31 It opens in 2020
2019-12-31 the 2018/19 season
- It may rain
- You may march on
- May the force be with you
- This may hurt
- All 3 may fail
- Top 10 May Be Wrong
- Theresa May said no
- Thanks to June Carter
- They march for peace
- the first march
- We won 3-1
- They lost by 3/1
- Final score 21-12
- It is rated 10/10
- Only $12.05, was $20.18
- A laptop for 2018 dollars
- Add 1/2 cup
- Open 24/7
- 5 out of 10
- version 1.2.10
- v2.10.12 is out
- The server is 10.10.10.10
- Call 555-12-05-18
- https://example.org/2018/06/02/friday
- @monday wrote to june@example.org
- He sat in the sun
- every Friday at 7pm
- Open Mon-Fri 9:00-18:00, Saturday 10:00-14:00
- © 2010-2018 Example Ltd
- her early years
- Up to 1500 came
- a final year student
- example.org/2018/may/5
- my last year at school
- the last week of term
- It was built in 3 days
- 31.02.2018
- 2000 people came
"""

UKRAINIAN = """
06-02 2 червня 2018
06-02 2 червня 2018 року о 10:00
06-02 02 черв. 2018р.
06-02 2-го червня
06-02 другого червня
06-21 двадцять першого червня
06-09 дев’ятого червня
05-23 22-23 травня 2018
05-23 з 22 по 23 травня
02-07 2-7 лютого відбувся
2019-02-07 2–7 лютого відбудеться фестиваль
2016-09-30 у вересні 2016
01-31 у січні відбувся
2017-12-31 У грудні відбулася конференція
02-28 у лютому
2019-02-28 Лютий 2019
11-30 до кінця листопада
06-30 ПРОТЯГОМ ЧЕРВНЯ
2017-06-07 з 5 травня по 7 червня 2017 року
2019-01-03 з 28 грудня до 3 січня
2017-10-31 у жовтні минулого року
2019-06-02 2 червня наступного року
06-02 02.06.2018
06-02 02.06.2018р.
06-02 Зустріч 02/06/2018
06-02 реєстрація до 02.06
06-05 з 01.06 по 05.06
05-16 Сьогодні ввечері
05-17 Завтра о 10:00
05-18 післязавтра
05-15 учора
05-14 позавчора
05-18 у п'ятницю
05-18 у пʼятницю
05-18 цієї п’ятниці
05-25 наступної п'ятниці
05-11 минулої п'ятниці
05-11 У п'ятницю відбувся концерт
05-20 у неділю
05-25 у п'ятницю наступного тижня
05-27 наступного тижня
05-27 на наступному тижні
05-20 цими вихідними
06-30 наступного місяця
05-31 до кінця місяця
2017-12-31 торік
12-31 цьогоріч
05-19 через три дні
05-23 через тиждень
05-02 два тижні тому
05-25 25 числа
2020-12-31 у 2020 році
2019-08-31 влітку 2019 року
2019-04-28 Великдень 2019
- Рахунок 3:1
- Перемогли 2-1
- Ціна 12.05 грн
- лише 2018 грн
- лютий мороз
- Він лютий на всіх
- вул. 1 Травня, 5
- кожної п'ятниці о 19:00
- щопонеділка
- Пн-Пт 9:00-18:00
- 5 лист паперу
- Дякую за день
"""

RUSSIAN = """
06-02 2 июня 2018
06-02 2 июня 2018 г. в 10:00
06-02 2-е июня
06-02 к 2 июня
06-03 третьего июня
05-31 тридцать первого мая
06-04 четвёртого июня
05-23 22-23 мая 2018 года
05-23 с 22 по 23 мая
05-23 22 и 23 мая
02-07 2-7 февраля состоялся форум
2019-02-07 2-7 февраля состоится форум
2016-09-30 в сентябре 2016
01-31 в январе прошёл
2017-12-31 В декабре прошла выставка
03-31 в марте
03-08 8 марта
05-31 до конца мая
10-05 5 окт. 2018
08-31 в начале августа
2017-10-31 в октябре прошлого года
2019-01-03 с 28 декабря по 3 января
06-15 Концерт перенесли на 15 июня
06-02 02.06.18
06-02 Встреча 02/06/2018
06-02 Приём заявок до 02.06
06-02 02.06 в 19:00 концерт
05-16 сегодня вечером
05-17 завтра в 10.05
05-17 завтрашний матч
05-18 послезавтра
05-15 вчера
05-14 позавчера
05-18 в пятницу
05-18 в эту пятницу
05-25 в следующую пятницу
05-18 в ближайшую пятницу
05-11 в прошлую пятницу
05-11 В пятницу открылась выставка
05-16 в среду
05-22 во вторник
05-25 на следующей неделе в пятницу
05-27 на следующей неделе
05-20 на выходных
05-13 На выходных прошла выставка
05-27 в следующие выходные
06-30 в следующем месяце
2019-12-31 в следующем году
12-31 до конца года
05-18 через 2 дня
05-23 через неделю
05-09 неделю назад
2020-12-31 к 2020 году
08-31 этим летом
09-30 в III квартале 2018 года
2019-01-01 к Новому году
- Счёт 3:1
- Выиграли со счётом 21:19
- Выиграли 2-1
- Всего 12.05 руб
- цена 2018 рублей
- курс 27.05
- Марта пришла
- Письмо от Марта
- улица 8 Марта
- ул. 1 Мая, дом 5
- окружающая среда
- влияние на среду
- каждую пятницу
- по пятницам
- с понедельника по пятницу
- ему 20 лет
- Через неделю он уехал
- 2000 лет
"""

PORTUGUESE = """
06-02 2 de junho de 2018
06-02 2 de Junho de 2018, às 10h
06-01 1º de junho
06-01 primeiro de junho
06-22 vinte e dois de junho
06-10 dez de junho
06-02 dia 2 de junho
10-05 5 de out. de 2018
10-05 em 5 out 2018
08-05 5 de ago
12-05 05/dez/2018
03-05 5 de marco
05-23 22-23 de maio de 2018
05-23 de 22 a 23 de maio
05-23 nos dias 22 e 23 de maio
05-23 do dia 22 ao dia 23 de maio
02-07 A feira aconteceu de 2 a 7 de fevereiro
2019-02-07 A feira acontecerá de 2 a 7 de fevereiro
2016-09-30 em setembro de 2016
06-30 junho/2018
01-31 ocorreu em janeiro
2017-12-31 Foi em dezembro
03-31 em março
05-31 até o fim de maio
2017-10-31 em outubro do ano passado
2017-10-31 em outubro passado
2019-01-03 de 28 de dezembro a 3 de janeiro
06-02 Inscrições até 02/06/2018
06-02 Inscrições até 02/06
06-02 Show dia 2/6
05-16 hoje à noite
05-17 amanhã às 19h30
05-17 amanha
05-18 depois de amanhã
05-15 ontem
05-14 anteontem
05-18 na sexta-feira
05-18 nesta sexta
05-18 Vamos na sexta!
05-18 na próxima sexta-feira
05-25 sexta que vem tem show
02-05 Aconteceu a 5 de fevereiro
05-11 na sexta-feira passada
05-11 na sexta passada choveu
05-14 na última segunda-feira
05-11 O rio transbordou na sexta-feira
05-19 no sabado
05-25 sexta-feira da próxima semana
05-27 na semana que vem
05-27 na próxima semana
05-13 semana passada
05-13 na semana passada houve chuva
05-20 neste fim de semana
06-30 no próximo mês
2019-12-31 no ano que vem
05-31 até o final do mês
05-19 daqui a três dias
05-26 daqui a dez dias
05-02 há duas semanas
05-14 dois dias atrás
05-25 até o dia 25
12-25 no Natal
2019-03-05 Carnaval de 2019
2020-12-31 em 2020
- Ganhou por 3 a 1
- Venceu por 2x1
- Custa R$ 12,05
- São 2018 reais
- nota 10/10
- Rio de Janeiro
- Rua 25 de Março
- Marco chegou
- Um marco na história
- frutos do mar
- a segunda vez
- na segunda tentativa
- Moro em Natal
- toda sexta-feira
- de segunda a sexta
- hoje em dia
- Bom dia
- Venceu o 2 set da partida
"""


def cases(*tables):
    for line in "".join(tables).split("\n"):
        if line:
            day, text = line.split(" ", 1)
            yield text, None if day == "-" else date.fromisoformat(f"2018-{day}"[-10:])


CASES = list(cases(ENGLISH, UKRAINIAN, RUSSIAN, PORTUGUESE))


def last_day(text, written=WRITTEN, today=TODAY, **options):
    named = latest_date(text, written, today, **options)
    return named and named.last_day


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_the_last_day_that_a_text_names(text, expected):
    assert last_day(text) == expected


def test_spacing_and_decomposed_accents_change_nothing():
    for text, expected in CASES:
        retyped = unicodedata.normalize("NFD", text).replace(" ", "\xa0")
        assert last_day(f"  {retyped}\r\n") == expected, text


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("on 5 January", "2018-12-20", "2019-01-05"),
        ("on 20 December", "2019-01-05", "2018-12-20"),
        ("on 15 September", "2018-02-01", "2018-09-15"),
        ("on 5 May", "2018-10-01", "2018-05-05"),
        ("2-7 лютого відбувся", "2018-12-20", "2018-02-07"),
        ("on 29 February", "2019-12-01", "2020-02-29"),
        ("до 5 января", "2018-12-20", "2019-01-05"),
        ("на Різдво", "2021-12-01", "2022-01-07"),
        ("на Різдво", "2023-12-01", "2023-12-25"),
    ],
)
def test_a_missing_year_comes_from_the_texts_own_date(text, written, expected):
    assert last_day(text, date.fromisoformat(written)) == date.fromisoformat(expected)


def test_an_undated_text_has_no_relative_dates():
    for text in ("tomorrow", "next Friday", "at 7pm", "next May", "Founded in 1998"):
        assert last_day(text, None) is None
    assert last_day("2 June 2018, or tomorrow", None) == date(2018, 6, 2)
    assert last_day("on 20 December", None) == date(2019, 12, 20)


def test_a_date_that_reads_both_ways_takes_the_later_and_says_so():
    named = latest_date("Ends 06/07/2018", WRITTEN, TODAY)
    assert (named.last_day, named.other_way) == (date(2018, 7, 6), date(2018, 6, 7))
    assert last_day("It opened on 04/06/2018") == date(2018, 4, 6)
    assert last_day("Ends 06/07/2018", day_first=False) == date(2018, 6, 7)
    assert last_day("From 5/25/2018. Ends 06/07/2018") == date(2018, 6, 7)


MONTHS = {
    "{day} {month} {year}": "января февраля марта апреля мая июня июля августа сентября октября "
    "ноября декабря",
    "{day} {month} {year} р.": "січня лютого березня квітня травня червня липня серпня вересня "
    "жовтня листопада грудня",
    "{day} de {month} de {year}": "janeiro fevereiro março abril maio junho julho agosto setembro "
    "outubro novembro dezembro",
    "{month} {day}, {year}": "January February March April May June July August September October "
    "November December",
}


def test_of_any_full_dates_the_latest_is_found():
    dice = random.Random(1)
    for _ in range(1_000):
        days = [WRITTEN + timedelta(dice.randrange(-3_000, 3_000)) for _ in range(3)]
        layout, names = dice.choice(list(MONTHS.items()))
        spelled = [
            layout.format(day=day.day, month=names.split()[day.month - 1], year=day.year)
            for day in days
        ]
        text = dice.choice(["; ", " and ", ", ", "\n", " - "]).join(spelled)
        assert last_day(dice.choice([str, str.upper, str.lower])(text)) == max(days), text


def test_no_jumble_of_date_words_breaks_it():
    dice = random.Random(2)
    words = [word for text, _ in CASES for word in text.split()]
    words += ["0", "99", "00.00.0000", "99/99", "2099", "'00", "٣", "²", "İ", "#", "ſept", "\0"]
    for _ in range(10_000):
        text = dice.choice([" ", " ", "", "-"]).join(dice.choices(words, k=dice.randrange(1, 7)))
        named = latest_date(text, dice.choice([WRITTEN, None, date(2020, 2, 29)]), TODAY)
        assert named is None or named.phrase in " ".join(text.split()), text
