"use strict";
// Each entry is in Chinese, and then in English.
const PHRASES = {
  stepSheet: ["1. 选择表格", "1. Choose a sheet"], stepColumns: ["2. 核对各列", "2. Check the columns"], stepQuestions: ["3. 你想了解什么？", "3. What do you want to find out?"],
  drop: ["把表格拖到这里，或点击选择", "Drop a sheet here, or click to choose one"],
  dropNext: ["把下一期的表格拖到这里，或点击选择", "Drop the next sheet here, or click to choose it"],
  limit: ["Excel（.xlsx）、CSV 或 JSONL，最大 {0} MB。文件不会离开这台电脑。", "Excel (.xlsx), CSV or JSONL, up to {0} MB. It does not leave this computer."],
  tooLarge: ["文件超过了 {0} MB，请删去一些行或列。", "The file is over {0} MB. Save fewer rows or columns."],
  whichSheet: ["读哪一张工作表？", "Which sheet should be read?"], encoding: ["如果文字是乱码，换一种编码", "If the text is garbled, try another encoding"], automatic: ["自动", "Automatic"],
  sure: ["这是 {0} 的前几行。如果哪一列认错了，在它的标题下改正。", "These are the first rows of {0}. If a column is taken wrongly, change it under its header."],
  unsure: ["{0} 的哪一列是要分析的文本？请核对标题下的选择。", "Which column of {0} has the texts? Check the choice under each header."],
  unused: ["其他", "Other"], text: ["文本", "Text"], date: ["日期", "Date"], stars: ["星级", "Stars"],
  offer: ["学习已有的“{0}”列", "Learn the column “{0}”"],

  aspects: ["说到哪些方面，是夸还是骂", "What it speaks of, and how it feels about each"], aspectsExample: ["味道不错，就是送得慢 → 口味:好、配送:差", "味道不错，就是送得慢 → 口味:好、配送:差"],
  label: ["属于哪一类", "Which one class it belongs to"], labelExample: ["三天还没发货 → 物流", "三天还没发货 → 物流"],
  several: ["涉及哪几类", "Which classes it touches"], severalExample: ["又贵又慢 → 价格、物流", "又贵又慢 → 价格、物流"],
  levels: ["大类和小类", "A class, and a class within it"], levelsExample: ["三天还没发货 → 物流 > 太慢", "三天还没发货 → 物流 > 太慢"],
  rating: ["打几分", "A rating"], ratingExample: ["还行吧 → 3", "还行吧 → 3"],
  entities: ["提到了哪些名称", "The names of things in it"], entitiesExample: ["台灯坏了 → 产品：台灯", "台灯坏了 → 产品: 台灯"],
  aspectsName: ["方面", "aspects"], labelName: ["类别", "class"], severalName: ["问题", "problems"], levelsName: ["大类,小类", "class,subclass"], ratingName: ["评分", "rating"], entitiesName: ["产品", "product"],
  column: ["答案写在哪一列（{0}）", "The answers' column ({0})"], classes: ["有哪些，用顿号分开。也可以之后再加", "Its classes, with commas between them. You can also add them later"],
  oneName: ["这里只写一个列名，各个类别请写在旁边", "Write one column's name here, and its classes beside it"],
  moreClasses: ["已有的类别会保留。还要添加的写在这里", "Its classes are kept. Write any further ones here"], remove: ["去掉", "Remove"],

  start: ["开始标注", "Start labelling"], resume: ["继续", "Go on"], fill: ["填写这张表并抽检", "Fill this sheet, and audit it"], working: ["正在读取…", "Reading…"],
  forget: ["把这张表移出历史", "Take this sheet out of the history"],
  forEngineers: ["给工程师：在下面的文件夹里，这条命令或这段 Python 做同样的事", "For an engineer: inside the folder below, this command or this Python does the same"],
  folder: ["表格、标注和结果都保存在 {0}。把这个文件夹复制给同事，他们就能接着做。", "The sheets, answers and results are kept in {0}. A colleague can go on from a copy of that folder."],
};
const WORDS = byLanguage(PHRASES);
